# PATH... Makes these paths, or with none the whole workspace, part of the sandbox's base.
. ./baseline.sh

open_baseline
if [ $# = 0 ]; then
    stage "$sandbox_base"
else
    start_from "$sandbox_base"
    find_new -- "$@"
    git add --all --force -- "$@"
    now=$(git write-tree)
    keep_index
fi
sandbox_base=$now
save_bases
