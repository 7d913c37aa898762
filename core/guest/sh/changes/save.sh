# FOLDER_BASE SANDBOX_BASE BRANCH HEAD STAMP. Ends a merge: it puts `after` in place of `before` in
# the workspace, and only then moves the bases by the lists `folder` and `sandbox`. Each file
# changes at once, and recall.sh sees to a merge that was cut short. It prints `tried` if there were
# commits to follow.
. ./baseline.sh
. ./follow.sh

# Each file is renamed into place, so it has to wait on the workspace's own mount.
incoming=.moorage-incoming

overtaken() {
    fail conflict "the sandbox's files changed during the merge; try again"
}

remove_files() {
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 sh -ec 'for path; do
        rm -f "./$path"
        case $path in */*) rmdir -p -- "${path%/*}" 2>/dev/null || : ;; esac
    done' sh
}

replace_files() {
    git update-index -z --index-info <"$scratch/in/before"
    git update-index --refresh >/dev/null || overtaken
    rm -rf "$scratch/index" $incoming
    mkdir $incoming
    echo '*' >$incoming/.gitignore
    git update-index -z --index-info <"$scratch/in/after"
    git checkout-index --all --prefix=$incoming/files/
    mkdir "$scratch/pending"
    (cd "$scratch/in" && cp folder sandbox after removed moved stand-ins ../pending)
    mv "$scratch/pending" "$baseline/pending"
    remove_files <"$scratch/in/removed"
    # The arguments become the files that are waiting to go into one folder, with one `mv`.
    # shellcheck disable=SC2016 # for the inner shell
    git ls-files -z | xargs -0 sh -ec 'folder=; for path; do
        to=./$path
        if [ "${to%/*}" != "$folder" ]; then
            [ -z "$folder" ] || mv -f "$@" "$folder/"
            set --
            folder=${to%/*}
            [ -d "$folder" ] || mkdir -p "$folder"
        fi
        [ ! -d "$to" ] || [ -L "$to" ] || find "$to" -depth -type d -exec rmdir {} +
        set -- "$@" "$0/$path"
    done
    [ -z "$folder" ] || mv -f "$@" "$folder/"' $incoming/files
    # These hold edits, so they stay until those are in the files that they moved to.
    [ ! -s "$scratch/in/moved" ] || remove_files <"$scratch/in/moved"
    rm -rf $incoming
}

open_baseline
receive
[ "${folder_base:-$sandbox_base} $sandbox_base" = "$1 $2" ] || overtaken
folder_base=$(amend "$1" folder)
if [ "$1" = "$2" ] && cmp -s "$scratch/in/folder" "$scratch/in/sandbox"; then
    sandbox_base=$folder_base
else
    sandbox_base=$(amend "$2" sandbox)
fi
rm -f "$baseline/stamp"
[ ! -s "$scratch/in/authored" ] || kept authored | sort -uz - "$scratch/in/authored" | keep authored
if [ -s "$scratch/in/after" ] || [ -s "$scratch/in/removed" ] || [ -s "$scratch/in/moved" ]; then
    replace_files
fi
save_bases
[ ! -d "$baseline/pending" ] || mv "$baseline/pending" "$scratch/done"
for nested in "$scratch"/in/nested/*; do
    [ ! -d "$nested" ] || follow_nested "$nested"
done
if [ -e "$scratch/in/commits" ] && has_project; then
    echo tried
    follow_commits "$3" "$4"
fi
if [ -e "$scratch/in/sparse" ] && [ -d .git ]; then follow_sparse_checkout || :; fi
[ -z "$5" ] || [ ! -e .gitmodules ] || make_submodule_folders
printf '%s\n' "$3" "$4" | keep checkout
[ -z "$5" ] || [ -e "$baseline/origin" ] || echo "$1" | keep origin
[ -z "$5" ] || echo "$5" | keep stamp
[ "$1 $2" = "$folder_base $sandbox_base" ] || rm -f "$baseline/offer"

# Once an hour, which is far more than any other script needs of what it has staged.
[ -n "$(find "$baseline/HEAD" -mmin +60)" ] || exit 0
touch "$baseline/HEAD"
# shellcheck disable=SC2046 # lists of ids
GIT_INDEX_FILE=$baseline/index git prune --expire=1.hour.ago "$folder_base" "$sandbox_base" \
    $(kept origin) $(kept offer | cut -d ' ' -f 2-) || :
find "${scratch%/*}" -mindepth 1 -maxdepth 1 -mmin +60 -exec rm -rf {} + || :
