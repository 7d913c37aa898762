# shellcheck shell=sh
# TIP HEAD WHAT. Prints the agent's commits as `ids`, as a `pack` or as plain `content`, or the
# `paths` that they give new content.
. ./baseline.sh

own() {
    kept known | sed 's/^/^/' | project rev-list --ignore-missing --stdin "$@"
}

case $3 in
ids) own "$1" ;;
content) own --objects "$1" | cut -d ' ' -f 1 | project cat-file --batch ;;
pack) own --objects "$1" "$2" | project pack-objects -q --stdout ;;
paths)
    own "$1" |
        project diff-tree --stdin -r -z --root --no-commit-id --name-only -M100% --diff-filter=AMT
    ;;
esac
