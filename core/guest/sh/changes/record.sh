# PREFIX BRANCH HEAD STAMP. Records a copy. The input has `files`, `rules` and `filtered`, and for
# each repository below the top, `top`, `head` and `filtered` in `nested/NAME`.
. ./baseline.sh

make_scratch
receive
{
    cat "$scratch/in/rules"
    [ ! -f .git/info/exclude ] || cat .git/info/exclude
    echo
} | keep info/exclude
printf '%s\n' "$2" "$3" | keep checkout
echo "$4" | keep stamp

if command -v git >/dev/null; then
    open_baseline
    skip_files . "$scratch/in/filtered"
    for nested in "$scratch"/in/nested/*; do
        [ -d "$nested" ] || continue
        skip_files "$(cat "$nested/top")" "$nested/filtered"
        note_nested "$nested"
    done
    ! has_project ||
        { project for-each-ref --format='%(objectname)' && echo "$3"; } | grep . | keep known
    git update-index -z --add --remove --stdin <"$scratch/in/files"
    folder_base=$(git write-tree)
    echo "$folder_base" | keep origin
    keep_index
    # What the image or a mount had put there is nobody's change.
    stage "$folder_base"
    sandbox_base=$now
    save_bases
fi
printf %s "$1" | keep prefix
