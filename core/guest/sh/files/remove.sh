# PATH RECURSIVE. Removes a file, a link or a folder, which must be empty if RECURSIVE is.
. ../lib/files.sh

[ -e "$1" ] || ls -d "$1" >/dev/null || exit
if [ -L "$1" ] || [ ! -d "$1" ]; then exec rm -f "$1"; fi
[ -n "$2" ] || exec rmdir "$1"
remove_tree "$1"
