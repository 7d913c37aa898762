# shellcheck shell=sh
# PATH... Makes these paths, or with none the whole workspace, part of the sandbox's base.
# shellcheck source=core/sandbox/changes/sh/baseline.sh
. ./baseline.sh

open_baseline
if [ $# = 0 ]; then
    stage "$sandbox_base"
else
    start_from "$sandbox_base"
    open_nested -- "$@"
    git add --all --force -- "$@"
    keep_index
    now=$(git write-tree)
fi
sandbox_base=$now
save_bases
