# FOLDER NOTES. Prints the files that stdin names, each with a NUL, as one or more tar streams. It
# passes over any that have gone. NOTES is as for files/pack.sh.
. ../lib/files.sh
. ../lib/unlock.sh
. ../lib/vanished.sh

enter "$1"
notes=$2
if [ -n "$notes" ]; then
    trap 'relock "$notes"; rm -rf "$notes"' EXIT
    mkdir -p "$notes"
    unlock "$notes"
fi

case $(tar --version 2>/dev/null) in
*GNU*) despite_changes tar -cf - -b 256 --numeric-owner --no-recursion --null -T - ;;
*) despite_changes xargs -0 tar -cf - ;;
esac
