# FOLDER TREE STARTED. Kills the command and deletes its files. STARTED is `n` if start.sh may still
# be on its way, which stops if it finds the folder.
. ../lib/tree.sh

[ "$3" = n ] && mkdir "$1" 2>/dev/null && exit
# Once the folder is gone no supervisor can start, and once the tree is dead nothing adds to it.
rm -rf "$1"
kill_tree "$2"
rm -rf "$1"
