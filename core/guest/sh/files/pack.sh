# FOLDER NOTES TAR_ARGUMENT... Prints a tar stream. Unless NOTES is empty, what the owner may not read
# is made readable meanwhile, and that folder remembers how to undo it.
. ../lib/files.sh
. ../lib/unlock.sh

enter "$1"
notes=$2
shift 2
if [ -n "$notes" ]; then
    trap 'relock "$notes"; rm -rf "$notes"' EXIT
    mkdir -p "$notes"
    unlock "$notes"
fi

# Not every BusyBox can exclude, so that only saves time, and the reader must still filter.
gnu=$(tar --version 2>/dev/null | grep GNU)
while [ -z "$gnu" ] && [ "${1#--exclude=}" != "$1" ]; do shift; done

# GNU tar exits with 1 if a file changed meanwhile, which is no failure; BusyBox, if it failed.
tar -cf - "$@" || { [ $? = 1 ] && [ -n "$gnu" ]; }
