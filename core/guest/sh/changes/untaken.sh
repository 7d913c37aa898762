# TREE. Prints whether the workspace has gone out as it stands, then the branches and stashes with
# commits that are only here, and the paths of other work trees that have changes.
. ./baseline.sh

open_baseline
is_pushed() {
    has_project && head=$(project rev-parse -q --verify HEAD) && ! kept known | grep -q "$head" &&
        [ -z "$(project rev-list -1 "$head" --not --remotes)" ] &&
        [ -z "$(project status --porcelain 2>&1)" ]
}

if kept taken | grep -q "$1" || is_pushed; then printf taken; fi
printf '\0'
has_project || exit 0
project for-each-ref --format='%(objectname) %(refname:short)' refs/heads refs/stash |
    while read -r tip name; do
        # shellcheck disable=SC2046 # a list of ids
        [ -z "$(newest_own "$tip" ^HEAD $(kept taken | sed 's/^/^/'))" ] || printf '%s\0' "$name"
    done
project worktree list --porcelain | sed -n '1d; s/^worktree //p' |
    while read -r path; do
        [ -z "$(cd "$path" 2>/dev/null && project status --porcelain)" ] || printf '%s\0' "$path"
    done
