# Prints the trees, how the folder's base differs from the sandbox's, and what has changed. Whatever
# is in the way of a path on stdin counts, even if it is ignored.
. ./baseline.sh

open_baseline
cat >"$scratch/wanted"
stage "$sandbox_base"
if [ -s "$scratch/wanted" ]; then
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 sh -c 'for path; do
        at=. rest=$path/
        while [ -n "$rest" ] && [ -d "$at" ] && [ ! -L "$at" ]; do
            at=$at/${rest%%/*} rest=${rest#*/}
        done
        [ ! -e "$at" ] && [ ! -L "$at" ] ||
            find "$at" -name .git -prune -o \( -type f -o -type l \) -print0
    done' sh <"$scratch/wanted" | git update-index -z --add --stdin
    now=$(git write-tree)
fi
printf '%s\0' "${folder_base:=$sandbox_base}" "$sandbox_base" "$now"
git diff-tree -r -z "$sandbox_base" "$folder_base"
printf '\0'
git diff-tree -r -z "$sandbox_base" "$now"
