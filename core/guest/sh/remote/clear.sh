# ROOT ID. Ends a sandbox's processes, and deletes its folder.
. ../lib/fail.sh
. ../lib/tree.sh
. ./root.sh

# The state folder goes first, so that nothing new starts.
rm -rf "$root/state" 2>/dev/null
kill_tree "$2" || fail unavailable 'some of the processes cannot be killed'
rm -rf "$root" 2>/dev/null || { chmod -R u+rwx "$root"; rm -rf "$root"; }
