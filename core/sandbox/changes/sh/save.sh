# shellcheck shell=sh
# FOLDER_BASE SANDBOX_BASE BRANCH HEAD STAMP. Ends a merge: it puts `after` in place of `before` in
# the workspace, and only then moves the bases by the lists `folder` and `sandbox`. Each file
# changes at once, and recall.sh sees to a merge that was cut short.
# shellcheck source=core/sandbox/changes/sh/baseline.sh
. ./baseline.sh

# Each file is renamed into place, so it has to wait on the workspace's own mount.
incoming=.moorage-incoming

remove_files() {
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 sh -ec 'for path; do
        rm -f "./$path"
        case $path in */*) rmdir -p -- "${path%/*}" 2>/dev/null || : ;; esac
    done' sh
}

replace_files() {
    git update-index -z --index-info <"$scratch/in/before"
    git update-index --refresh >/dev/null || exit 92
    rm -rf "$scratch/index" $incoming
    mkdir $incoming
    echo '*' >$incoming/.gitignore
    git update-index -z --index-info <"$scratch/in/after"
    git checkout-index --all --prefix=$incoming/files/
    mkdir "$scratch/pending"
    (cd "$scratch/in" && cp folder sandbox after removed moved stand-ins ../pending)
    mv "$scratch/pending" "$baseline/pending"
    remove_files <"$scratch/in/removed"
    # shellcheck disable=SC2016 # for the inner shell
    git ls-files -z | xargs -0 sh -ec 'for path; do
        to=./$path
        [ -d "${to%/*}" ] || mkdir -p "${to%/*}"
        [ ! -d "$to" ] || [ -L "$to" ] || find "$to" -depth -type d -exec rmdir {} +
        mv -f "$0/$path" "${to%/*}/"
    done' $incoming/files
    # These hold edits, so they stay until those are in the files that they moved to.
    [ ! -s "$scratch/in/moved" ] || remove_files <"$scratch/in/moved"
    rm -rf $incoming
}

# Prints the commit that the project is to be at: the folder's, or a merge of that with the agent's.
# It fails if the agent has gone its own way. Usage: next_commit OLD_HEAD BRANCH HEAD
next_commit() {
    at=$(project rev-parse -q --verify HEAD) || at=
    if [ "$at" = "$1" ] || project merge-base --is-ancestor "$at" "$3"; then
        [ "$2" = HEAD ] || [ -z "$(newest_own "refs/heads/$2")" ] || return
        echo "$3"
    elif [ "$1" != "$3" ] && project merge-base --is-ancestor "$1" "$at" &&
        project merge-base --is-ancestor "$1" "$3"; then
        tree=$(project merge-tree --write-tree "$at" "$3") &&
            project commit-tree -p "$at" -p "$3" -m "Merge the folder's new commits" "$tree"
    else
        false
    fi
}

# Otherwise the user's commits would look like work for the agent to commit.
follow_commits() {
    # An agent may have replaced the repository by one that lacks what these commits build on.
    project index-pack --stdin <"$scratch/in/commits" >/dev/null &&
        project rev-list --quiet --objects --missing=allow-promisor "$3" --not --all || return 0
    { kept known && echo "$3"; } | keep known
    [ "$(project config core.sparseCheckout)" != true ] || return 0
    ! project rev-parse -q --verify MERGE_HEAD >/dev/null || return 0
    [ ! -e .git/rebase-merge ] && [ ! -e .git/rebase-apply ] || return 0
    commit=$(next_commit "$@") || return 0

    project ls-files -z --cached --ignored --exclude-standard --stage >"$scratch/forced"
    project read-tree --reset "$commit"
    project update-index -z --index-info <"$scratch/forced"
    protect_filtered . <"$scratch/in/filtered"
    if [ "$commit" != "$3" ]; then
        project update-ref HEAD "$commit"
    elif [ "$2" = HEAD ]; then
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
[ ! -s "$scratch/in/authored" ] || kept authored | sort -uz - "$scratch/in/authored" | keep authored
if [ -s "$scratch/in/after" ] || [ -s "$scratch/in/removed" ] || [ -s "$scratch/in/moved" ]; then
    replace_files
fi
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
