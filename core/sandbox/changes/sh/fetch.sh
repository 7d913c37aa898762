# shellcheck shell=sh
# Prints the content of each id on stdin.
# shellcheck source=core/sandbox/changes/sh/baseline.sh
. ./baseline.sh

open_baseline
git cat-file --batch
