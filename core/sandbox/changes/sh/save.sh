# shellcheck shell=sh
# FOLDER_BASE SANDBOX_BASE BRANCH HEAD STAMP. Ends a merge: it puts `after` in place of `before` in
# the workspace, and only then moves the bases by the lists `folder` and `sandbox`. Each file
# changes at once, and recall.sh sees to a merge that was cut short.
# shellcheck source=core/sandbox/changes/sh/baseline.sh
. ./baseline.sh

# Each file is renamed into place, so it has to wait on the workspace's own mount.
incoming=.moorage-incoming

replace_files() {
    git update-index -z --index-info <"$scratch/in/before"
    git update-index --refresh >/dev/null || exit 92
    rm -rf "$scratch/index" $incoming
    mkdir $incoming
    echo '*' >$incoming/.gitignore
    git update-index -z --index-info <"$scratch/in/after"
    git checkout-index --all --prefix=$incoming/files/
    mkdir "$scratch/pending"
    (cd "$scratch/in" && cp folder sandbox after removed ../pending)
    mv "$scratch/pending" "$baseline/pending"
    # shellcheck disable=SC2016 # for the inner shells
    {
        xargs -0 sh -ec 'for path; do
            rm -f "./$path"
            case $path in */*) rmdir -p -- "${path%/*}" 2>/dev/null || : ;; esac
        done' sh <"$scratch/in/removed"
        git ls-files -z | xargs -0 sh -ec 'for path; do
            to=./$path
            [ -d "${to%/*}" ] || mkdir -p "${to%/*}"
            [ ! -d "$to" ] || [ -L "$to" ] || find "$to" -depth -type d -exec rmdir {} +
            mv -f "$0/$path" "${to%/*}/"
        done' $incoming/files
    }
    rm -rf $incoming
}

# The project follows the folder's commits, unless the agent has gone its own way.
# Usage: follow_commits OLD_HEAD BRANCH HEAD
follow_commits() {
    at=$(project rev-parse -q --verify HEAD) || at=
    # An agent may have replaced the repository by one that lacks what these commits build on.
    project index-pack --stdin <"$scratch/in/commits" >/dev/null &&
        project rev-list --quiet --objects --missing=allow-promisor "$3" --not --all || return 0
    { kept known && echo "$3"; } | keep known
    [ "$at" = "$1" ] || project merge-base --is-ancestor "$at" "$3" || return 0
    [ "$(project config core.sparseCheckout)" != true ] || return 0
    [ "$2" = HEAD ] || [ -z "$(newest_own "refs/heads/$2")" ] || return 0

    project ls-files -z --cached --ignored --exclude-standard --stage >"$scratch/forced"
    project read-tree --reset "$3"
    project update-index -z --index-info <"$scratch/forced"
    protect_filtered . <"$scratch/in/filtered"
    if [ "$2" = HEAD ]; then
        project update-ref --no-deref HEAD "$3"
    else
        project update-ref "refs/heads/$2" "$3"
        project symbolic-ref HEAD "refs/heads/$2"
    fi
}

open_baseline
receive
[ "${folder_base:-$sandbox_base} $sandbox_base" = "$1 $2" ] || exit 92
folder_base=$(amend "$1" folder)
if [ "$1" = "$2" ] && cmp -s "$scratch/in/folder" "$scratch/in/sandbox"; then
    sandbox_base=$folder_base
else
    sandbox_base=$(amend "$2" sandbox)
fi
rm -f "$baseline/stamp"
if [ -s "$scratch/in/after" ] || [ -s "$scratch/in/removed" ]; then replace_files; fi
save_bases
[ ! -d "$baseline/pending" ] || mv "$baseline/pending" "$scratch/done"
if [ -e "$scratch/in/commits" ] && has_project; then
    follow_commits "$(kept checkout | sed -n 2p)" "$3" "$4"
fi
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
find "${baseline%/*}" -maxdepth 1 -name "${baseline##*/}-*" -mmin +60 -exec rm -rf {} + || :
