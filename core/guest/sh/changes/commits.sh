# TIP HEAD WHAT. Prints the agent's commits as `ids`, as a `pack` or as plain `content`, or the
# `paths` that they give new content.
. ./baseline.sh

case $3 in
ids) list_own "$1" ;;
content) list_own --objects "$1" | cut -d ' ' -f 1 | project cat-file --batch ;;
pack) list_own --objects "$1" "$2" | project pack-objects -q --stdout ;;
paths)
    list_own "$1" |
        project diff-tree --stdin -r -z --root --no-commit-id --name-only -M100% --diff-filter=AMT
    ;;
esac
