# VALUE. Kills the tree that has it: see lib/tree.sh.
. ../lib/fail.sh
. ../lib/tree.sh

kill_tree "$1" || fail io 'some of its processes would not end'
