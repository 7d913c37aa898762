# FOLDER_BASE [PATCH]. Prints the counts of lines that the list `folder` changes, and with PATCH the
# patch. That names files from the top of their repository, since `git apply` silently skips any
# others.
. ./baseline.sh

open_baseline
receive
tree=$(amend "$1" folder)
git diff-tree -r -z --numstat "$1" "$tree"
printf '\0'
prefix=$(kept prefix)
[ $# = 1 ] ||
    git diff-tree -r --binary --src-prefix="a/$prefix" --dst-prefix="b/$prefix" "$1" "$tree"
