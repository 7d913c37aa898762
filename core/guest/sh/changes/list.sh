# Prints every file of the folder's base.
. ./baseline.sh

open_baseline
git diff-tree -r -z "$empty" "${folder_base:-$sandbox_base}"
