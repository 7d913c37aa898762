# shellcheck disable=SC2154 # baseline.sh comes first
# Has the sandbox's repositories follow the folder's. Otherwise the user's commits would look like
# work for the agent to commit. No file of the workspace changes.

# Usage: take_commits INPUT_FOLDER HEAD. An agent may have replaced the repository by one that lacks
# what these commits build on.
take_commits() {
    if [ -e "$1/shallow" ] && [ -d .git ]; then
        cat "$1/shallow" >>.git/shallow
        sort -u -o .git/shallow .git/shallow
    fi
    partial=$(find .git/objects/pack -name '*.promisor' 2>/dev/null) || :
    project index-pack --stdin ${partial:+--promisor} <"$1/commits" >/dev/null &&
        project rev-list --quiet --objects --missing=allow-promisor "$2" --not --all || return
    project update-ref --stdin <"$1/refs" || :
}

# Usage: reset_index OLD NEW INPUT_FOLDER. Ignored files that the agent has added since the commit
# OLD stay in it.
reset_index() {
    project ls-tree -r "${1:-$empty}" >"$scratch/old" || :
    project ls-files --cached --ignored --exclude-standard --stage |
        awk -F '\t' 'FILENAME == ARGV[1] { old[$2]; next } !($2 in old)' "$scratch/old" - \
            >"$scratch/forced"
    project read-tree -i --reset --no-sparse-checkout "$2"
    project update-index --index-info <"$scratch/forced"
    skip_files . "$3/filtered"
}

is_ancestor() {
    project merge-base --is-ancestor "$1" "$2"
}

# Usage: replay TIP ONTO. Prints a commit that has the agent's own commits on top of ONTO. One that
# no longer applies is left out, and so its changes are uncommitted.
replay() (
    own=$(list_own --reverse --topo-order --no-merges "$1" --not --remotes)
    unset GIT_WORK_TREE
    export GIT_DIR=.git GIT_INDEX_FILE="$scratch/replayed"
    onto=$2
    for commit in $own; do
        git read-tree "$onto" || continue
        git diff-tree -r --binary --no-commit-id "$commit" |
            git apply --cached --3way --whitespace=nowarn 2>/dev/null || continue
        tree=$(git write-tree) || continue
        [ "$tree" != "$(git rev-parse "$onto^{tree}")" ] || continue
        onto=$({
            printf 'tree %s\nparent %s\n' "$tree" "$onto"
            git cat-file commit "$commit" | sed -n '/^author /,$p'
        } | git hash-object -t commit -w --stdin)
    done
    echo "$onto"
)

# Usage: join_histories AT BRANCH HEAD. Prints a commit with both the agent's commits and the
# folder's. It fails if the agent has gone its own way.
join_histories() {
    [ "$old_head" != "$3" ] && is_ancestor "$old_head" "$1" || return
    if is_ancestor "$old_head" "$3" && tree=$(project merge-tree --write-tree "$1" "$3") &&
        [ "$tree" != "$(project rev-parse "$3^{tree}")" ]; then
        project commit-tree -p "$1" -p "$3" -m "Merge the folder's new commits" "$tree"
    else
        # The user has committed the agent's work in their own way, or has rewritten their history.
        [ "$old_branch" = "$2" ] && replay "$1" "$3"
    fi
}

is_busy() {
    project rev-parse -q --verify MERGE_HEAD >/dev/null ||
        [ -e .git/rebase-merge ] || [ -e .git/rebase-apply ]
}

# Usage: follow_commits BRANCH HEAD. Prints `followed` if it could.
follow_commits() {
    old_branch=$(kept checkout | sed -n 1p) old_head=$(kept checkout | sed -n 2p)
    take_commits "$scratch/in" "$2" || return 0
    { kept known && echo "$2"; } | keep known
    ! is_busy || return 0

    at=$(project rev-parse -q --verify HEAD) || at=
    if [ "$at" != "$old_head" ] && ! is_ancestor "$at" "$2"; then
        commit=$(join_histories "$at" "$1" "$2") || return 0
        reset_index "$old_head" "$commit" "$scratch/in"
        project update-ref HEAD "$commit"
    elif [ "$1" = HEAD ]; then
        reset_index "$old_head" "$2" "$scratch/in"
        project update-ref --no-deref HEAD "$2"
    else
        [ -z "$(newest_own "refs/heads/$1")" ] || return 0
        reset_index "$old_head" "$2" "$scratch/in"
        project update-ref "refs/heads/$1" "$2"
        project symbolic-ref HEAD "refs/heads/$1"
    fi
    echo followed
}

# Tells git of the files that have come and gone.
follow_sparse_checkout() {
    mkdir -p .git/info
    cp "$scratch/in/sparse/patterns" .git/info/sparse-checkout
    project ls-files -z | project update-index -z --no-skip-worktree --stdin &&
        skip_files . "$scratch/in/sparse/filtered" && skip_files . "$scratch/in/sparse/skipped"
}

# Starts or moves a submodule, given its folder in the input, unless the agent has moved it.
follow_nested() (
    old=$(kept nested | sed -n "s/^${1##*/}=//p" | tail -n 1) head=$(cat "$1/head")
    cd "./$(cat "$1/top")" 2>/dev/null || exit 0
    [ -n "$old" ] || [ -e .git ] || project init -q 2>/dev/null
    if has_project && [ "$(project rev-parse -q --verify HEAD)" = "$old" ] &&
        take_commits "$1" "$head"; then
        reset_index "$old" "$head" "$1"
        project update-ref HEAD "$head"
    elif [ -n "$old" ]; then
        exit 0
    fi
    note_nested "$1"
)

# A submodule that is not checked out is an empty folder, and a merge carries only files.
make_submodule_folders() {
    project config -f .gitmodules --get-regexp '\.path$' | cut -d ' ' -f 2- |
        while read -r path; do
            [ -e "./$path" ] || project checkout-index -q -- "$path" || :
        done
}
