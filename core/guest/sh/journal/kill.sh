# CONTROL TREE [FILE...]. Kills a run and deletes the files. One that has not started never will.
. ../lib/fail.sh
. ../lib/tree.sh

(set -C && echo '0 0' >"$1/pid") 2>/dev/null
kill_tree "$2" || fail io 'some of its processes would not end'
shift 2
[ $# -eq 0 ] || rm -rf "$@"
