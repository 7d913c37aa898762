# PATH. On the host, deletes a tree in the background, keeping open the descriptors above stderr.
. ../lib/files.sh

(remove_tree "$1") </dev/null >/dev/null 2>&1 &
