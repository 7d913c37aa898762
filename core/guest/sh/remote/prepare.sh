# ROOT WORKSPACE HOME STATE, of which any may be empty. Chooses and makes the last three, and prints
# each with a NUL after it.
. ../lib/fail.sh
. ./needs.sh
. ./root.sh

usable() { [ "${1%/}" ] && mkdir -p "$1" 2>/dev/null && [ -w "$1" ]; }

workspace=$2 home=$3 state=$4
if [ -z "$root" ]; then
    for root in /var/lib/moorage /var/tmp/moorage /tmp/moorage; do
        ! usable $root || break
    done
    [ "$workspace" ] || ! usable /workspace || workspace=/workspace
    [ "$home" ] || ! usable "$HOME" || home=$HOME
else
    (umask 077; mkdir -p "$root")
fi
set -- "${workspace:-$root/workspace}" "${home:-$root/home}" "${state:-$root/state}"
for folder; do
    usable "$folder" || fail invalid "the sandbox's user cannot write to $folder"
done
chmod 700 "$3"
printf '%s\0' "$@"
