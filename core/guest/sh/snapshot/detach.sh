# MARK STATE BASELINE SECRETS. Parts a fork from its source's work: ends the commands that have the
# mark, and empties the state folder of all but the baseline and the sandbox's own secrets.
. ../lib/fail.sh
. ../lib/tree.sh

kill_tree "$1" || fail io 'some of its processes would not end'
for entry in "$2"/* "${4%/*}"/*; do
    case $entry in "$3" | "${4%/*}" | "$4") ;; *) rm -rf "$entry" || exit ;; esac
done
