# FOLDER_BASE. Prints the project's HEAD, whether that has commits of the agent's, the other
# branches that have, the folder's base as the list `folder` leaves it, and the paths that HEAD may
# lack.
. ./baseline.sh

open_baseline
receive
tree=$(amend "$1" folder)
head=
! has_project || head=$(project rev-parse -q --verify HEAD) || :
printf '%s\0' "$tree" "$head" "$([ -z "$head" ] || newest_own "$head")"
if [ -n "$head" ]; then
    project for-each-ref --no-merged="$head" refs/heads \
        --format='%(objectname) %(refname:strip=2)' |
        while read -r tip name; do
            [ -z "$(newest_own "$tip")" ] || printf '%s\0' "$tip $name"
        done
fi
printf '\0'
kept authored
printf '\0'
git diff-tree -r -z "$empty" "$tree"
printf '\0'
origin=$(kept origin)
git diff-tree -r -z --name-only "${origin:-$1}" "$tree"
if has_project; then
    project ls-files -z --others --exclude-standard
    if [ -n "$head" ]; then
        project diff -z --name-only --no-renames --ignore-submodules "$head"
    else
        project ls-files -z
    fi
fi
