# [BEFORE]. Prints the workspace's tree. What has changed since the tree BEFORE joins the sandbox's
# base, except in files that held changes by then.
. ./baseline.sh

open_baseline
stage "$sandbox_base"
echo "$now"
[ $# = 1 ] || exit 0

git diff-tree -r "$sandbox_base" "$1" >"$scratch/changed"
git diff-tree -r "$1" "$now" >"$scratch/made"
start_from "$sandbox_base"
awk -F '\t' 'FILENAME == ARGV[1] { changed[$2]; next }
    !($2 in changed) { split($1, field, " "); print field[2], field[4] "\t" $2 }' \
    "$scratch/changed" "$scratch/made" | git update-index --index-info
sandbox_base=$(git write-tree)
save_bases
