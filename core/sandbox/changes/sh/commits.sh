# shellcheck shell=sh
# TIP HEAD WHAT. Prints the agent's commits as `ids` or a `pack`, or the `paths` that they give new
# content.
# shellcheck source=core/sandbox/changes/sh/baseline.sh
. ./baseline.sh

own() {
    kept known | sed 's/^/^/' | project rev-list --ignore-missing --stdin "$@"
}

case $3 in
ids) own "$1" ;;
pack) own --objects "$1" "$2" | project pack-objects -q --stdout ;;
paths)
    own "$1" |
        project diff-tree --stdin -r -z --root --no-commit-id --name-only -M100% --diff-filter=AMT
    ;;
esac
