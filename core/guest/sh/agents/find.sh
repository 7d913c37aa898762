# PROGRAM ARM_PROGRAM INSTALLED SENT MOUNTED LOADER...
#
# Prints what the sandbox has, as lines of NAME=value:
#
#   program   the agent, on PATH or as npm has put it in the folder INSTALLED; then nothing else
#   machine   its processor
#   loader    each LOADER that it has
#   libc      `musl`, if it has that
#   folder    the path of each folder in SENT and in MOUNTED
#   node      the path of its own Node, if that is 20 or later
#   npm       the path of its npm, if it has such a Node
installed=$3/node_modules sent=$4 mounted=$5
for path in "$(command -v "${1##*/}")" "$installed/$1" "$installed/$2"; do
    [ ! -f "$path" ] || { printf 'program=%s\n' "$path" && exit; }
done
shift 5

echo "machine=$(uname -m)"
for path; do
    [ ! -x "$path" ] || echo "loader=$path"
done
for path in /lib/ld-musl-*; do
    [ ! -x "$path" ] || echo libc=musl
done
for path in "$sent"/* "$mounted"/*; do
    [ ! -d "$path" ] || printf 'folder=%s\n' "$path"
done

version=$(node --version 2>/dev/null) version=${version#v}
[ "${version%%.*}" -ge 20 ] 2>/dev/null || exit 0
printf 'node=%s\n' "$(command -v node)"
! path=$(command -v npm) || printf 'npm=%s\n' "$path"
