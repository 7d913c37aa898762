# Moves the bases as the offer that taken.sh noted says, unless they have moved since.
. ./baseline.sh

open_baseline
read -r _ old_folder_base old_sandbox_base new_folder_base new_sandbox_base <"$baseline/offer"
if [ "$old_folder_base $old_sandbox_base" = "${folder_base:-$sandbox_base} $sandbox_base" ]; then
    rm -f "$baseline/stamp"
    { kept authored && git diff-tree -r -z --name-only "$sandbox_base" "$new_sandbox_base"; } |
        keep authored
    folder_base=$new_folder_base sandbox_base=$new_sandbox_base
    save_bases
fi
rm "$baseline/offer"
