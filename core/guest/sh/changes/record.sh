# PREFIX BRANCH HEAD STAMP MODE. Records a copy, in a new sandbox. MODE says that the copy is `alone`
# in the workspace or `among` other files, or else that the baseline has an earlier one. Then what
# has been replaced must go if it is `thorough`, and may stay if it is `light`.
#
# The input has `rules`, the `files` to read, those that are `gone`, and perhaps an `index` of the
# others. With `histories`, the repositories have just come: it has `filtered` and either `packs` or
# `ids` for the top one, and for each below that the same, `top` and `head` in `nested/NAME`.
. ./baseline.sh

# Usage: borrow TOP INPUT_FOLDER. Takes the blobs that a repository has already.
borrow() (
    [ -s "$2/packs" ] || [ -s "$2/ids" ] || exit 0
    to=$baseline/objects/pack
    mkdir -p "$to"
    cd "./$1"
    if [ -s "$2/ids" ]; then
        # Git makes a pack among its own objects, which may be on another file system.
        GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects GIT_WORK_TREE=. \
            git pack-objects -q --window=0 --delta-base-offset "$to/pack" <"$2/ids" >/dev/null
    else
        while read -r name; do
            cp ".git/objects/pack/pack-$name.pack" ".git/objects/pack/pack-$name.idx" "$to"
        done <"$2/packs"
    fi
)

note_histories() {
    rm -f "$baseline/nested" "$baseline/known"
    borrow . "$scratch/in"
    skip_files . "$scratch/in/filtered"
    for nested in "$scratch"/in/nested/*; do
        [ -d "$nested" ] || continue
        top=$(cat "$nested/top")
        borrow "$top" "$nested"
        skip_files "$top" "$nested/filtered"
        note_nested "$nested"
    done
    ! has_project ||
        { project for-each-ref --format='%(objectname)' && echo "$1"; } | grep . | keep known
}

# Sets $folder_base.
read_files() {
    [ ! -e "$baseline/index" ] || cp -p "$baseline/index" "$scratch/index"
    [ ! -e "$scratch/in/index" ] || cp "$scratch/in/index" "$scratch/index"
    [ ! -s "$scratch/in/gone" ] || git update-index -z --force-remove --stdin <"$scratch/in/gone"
    git update-index -z --add --remove --stdin <"$scratch/in/files"
    folder_base=$(git write-tree)
}

# Nothing here need be whole or not at all, since a sandbox that is cut short is never used.
make_scratch
receive
{
    cat "$scratch/in/rules"
    [ ! -f .git/info/exclude ] || cat .git/info/exclude
    echo
} >"$baseline/info/exclude"
printf '%s\n' "$2" "$3" >"$baseline/checkout"
echo "$4" >"$baseline/stamp"

if command -v git >/dev/null && { [ -e "$baseline/tree" ] || [ ! -e "$baseline/prefix" ]; }; then
    open_baseline
    [ ! -e "$scratch/in/histories" ] || note_histories "$3"
    if [ "$5" != light ]; then
        read_files
        keep_index
    elif [ -s "$scratch/in/files" ] || [ -s "$scratch/in/gone" ]; then
        GIT_INDEX_FILE=$baseline/arrived \
            git update-index -z --add --remove --info-only --stdin <"$scratch/in/files" &
        read_files
        wait $!
    fi
    [ "$5" != thorough ] || git prune "$folder_base"
    echo "$folder_base" >"$baseline/origin"
    now=$folder_base
    # What the image or a mount had put there is nobody's change.
    [ "$5" != among ] || stage "$folder_base"
    printf '%s\n' "$now" "$folder_base" >"$baseline/tree"
fi
printf %s "$1" >"$baseline/prefix"
