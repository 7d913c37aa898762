# Prints the content of each id on stdin.
. ./baseline.sh

open_baseline
git cat-file --batch
