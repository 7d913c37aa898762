# shellcheck shell=sh disable=SC2154 # baseline.sh comes first
# Has the sandbox's repositories follow the folder's. Otherwise the user's commits would look like
# work for the agent to commit. No file of the workspace changes.

# Usage: take_commits PACK HEAD. An agent may have replaced the repository by one that lacks what
# these commits build on.
take_commits() {
    project index-pack --stdin <"$1" >/dev/null &&
        project rev-list --quiet --objects --missing=allow-promisor "$2" --not --all
}

# Usage: reset_index COMMIT FILTERED. Ignored files that the agent has added stay in it.
reset_index() {
    project ls-files -z --cached --ignored --exclude-standard --stage >"$scratch/forced"
    project read-tree -i --reset "$1"
    project update-index -z --index-info <"$scratch/forced"
    protect_filtered . "$2"
}

is_ancestor() {
    project merge-base --is-ancestor "$1" "$2"
}

# Usage: replay TIP ONTO. Prints a commit that has the agent's own commits on top of ONTO. One that
# no longer applies is left out, and so its changes are uncommitted.
replay() (
    own=$(kept known | sed 's/^/^/' |
        project rev-list --reverse --topo-order --no-merges --ignore-missing --stdin "$1" --not --remotes)
    unset GIT_WORK_TREE
    export GIT_DIR=.git GIT_INDEX_FILE="$scratch/replayed"
    onto=$2
    for commit in $own; do
        git read-tree "$onto" &&
            git diff-tree -r --binary --no-commit-id "$commit" |
            git apply --cached --3way --whitespace=nowarn 2>/dev/null &&
            tree=$(git write-tree) && [ "$tree" != "$(git rev-parse "$onto^{tree}")" ] || continue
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
    if is_ancestor "$old_head" "$3"; then
        tree=$(project merge-tree --write-tree "$1" "$3") &&
            project commit-tree -p "$1" -p "$3" -m "Merge the folder's new commits" "$tree"
    else
        # What the user has amended, rebased or reset away must not come back under the agent's.
        [ "$old_branch" = "$2" ] && replay "$1" "$3"
    fi
}

# Usage: follow_commits BRANCH HEAD
follow_commits() {
    old_branch=$(kept checkout | sed -n 1p) old_head=$(kept checkout | sed -n 2p)
    take_commits "$scratch/in/commits" "$2" || return 0
    { kept known && echo "$2"; } | keep known
    [ "$(project config core.sparseCheckout)" != true ] || return 0
    ! project rev-parse -q --verify MERGE_HEAD >/dev/null || return 0
    [ ! -e .git/rebase-merge ] && [ ! -e .git/rebase-apply ] || return 0

    at=$(project rev-parse -q --verify HEAD) || at=
    if [ "$at" != "$old_head" ] && ! is_ancestor "$at" "$2"; then
        commit=$(join_histories "$at" "$1" "$2") || return 0
        reset_index "$commit" "$scratch/in/filtered"
        project update-ref HEAD "$commit"
    elif [ "$1" = HEAD ]; then
        reset_index "$2" "$scratch/in/filtered"
        project update-ref --no-deref HEAD "$2"
    elif [ -z "$(newest_own "refs/heads/$1")" ]; then
        reset_index "$2" "$scratch/in/filtered"
        project update-ref "refs/heads/$1" "$2"
        project symbolic-ref HEAD "refs/heads/$1"
    fi
}

# Moves a submodule, given its folder in the input, unless the agent has moved it.
follow_nested() (
    old=$(kept nested | sed -n "s/^${1##*/}=//p" | tail -n 1) head=$(cat "$1/head")
    if cd "./$(cat "$1/top")" 2>/dev/null && has_project &&
        [ "$(project rev-parse -q --verify HEAD)" = "$old" ] && take_commits "$1/commits" "$head"; then
        reset_index "$head" "$1/filtered"
        project update-ref HEAD "$head"
        note_nested "$1"
    fi
)
