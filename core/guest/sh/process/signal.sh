# CONTROL SIGNAL TREE. Sends the signal to the command's whole tree.
export LC_ALL=C
. ./control.sh
. ../lib/tree.sh

await_start
command=''
! is_running || read -r command <./command
cd /proc || exit

# A command that enter.sh has yet to become is not marked, and must not get away meanwhile.
[ "$1" != KILL ] || kill -s STOP "$command" 2>/dev/null
members=$(tree_members "$2" "$command" 2>/dev/null)
[ "$1" != KILL ] || kill_tree "$2" || fail io 'some of its processes would not end'

# Process groups are left out, or their members would get the signal twice.
for pid in $members; do
    [ "$pid" -lt 0 ] || kill -s "$1" "$pid" 2>/dev/null || :
done
