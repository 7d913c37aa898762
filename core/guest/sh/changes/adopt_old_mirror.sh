# OBJECTS TREE. Takes the tree on which a version 1 mirror and its folder last agreed as both bases.
. ./baseline.sh

open_baseline
if GIT_ALTERNATE_OBJECT_DIRECTORIES=$1 git cat-file -e "$2"; then
    echo "$2" |
        GIT_ALTERNATE_OBJECT_DIRECTORIES=$1 git pack-objects -q --revs --stdout >"$scratch/pack"
    git unpack-objects -q <"$scratch/pack"
    sandbox_base=$2 folder_base=$2
    save_bases
fi
