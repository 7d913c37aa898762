# ROOT OWNER. Prints the id of each sandbox there that was made for that owner.
. ./root.sh

cd "$root" 2>/dev/null || exit 0
for id in *; do
    if read -r owner 2>/dev/null <"$id/state/owner" && [ "$owner" = "$2" ]; then printf '%s\n' "$id"; fi
done
