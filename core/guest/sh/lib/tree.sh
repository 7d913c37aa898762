# Agents start commands in sessions of their own, so a process group is not the tree. Its root is
# given $MOORAGE_TREE, with a random value, and its descendants inherit that.
. ./proc.sh

tree_program=$(cat ./tree.awk)

# Usage: tree_members VALUE PIDS, in /proc. Prints the processes of that tree and of those of PIDS,
# and their groups negated. VALUE may be the start of a value.
tree_members() {
    marked=$(grep -l "MOORAGE_TREE=$1" [0-9]*/environ)
    [ -n "$marked$2" ] || return 0
    { echo "$marked"; grep '' /dev/null [0-9]*/stat; } |
        awk -v known="$2" -v caller=$$ "$tree_program"
}

# Usage: kill_tree VALUE [PIDS]. Kills those and every process with that value, every process in the
# session of one, and all their descendants. It fails if some outlast several seconds. The caller may
# descend from the tree, but must have neither the value nor a session of the tree's.
#
# The tree is stopped until it grows no more, and only then killed: a process that died sooner would
# leave children that nothing ties to the tree. Whole groups are signalled because a process that
# forks and exits over and over is never where the last look found it.
# shellcheck disable=SC2086 # lists of pids
kill_tree() (
    set +efu
    unset IFS
    export LC_ALL=C
    [ -n "$1" ] && cd /proc || exit
    patience=500
    while found=$(tree_members "$1" "$2"); [ -n "$found" ]; do
        stopped='' looks=20
        while [ "$found" != "$stopped" ] && [ $((looks -= 1)) -gt 0 ]; do
            stopped=$found
            kill -STOP $stopped
            found=$(tree_members "$1" "$stopped")
        done
        kill -KILL $found
        for pid in $found; do
            while lives "$pid" && [ $((patience -= 1)) -gt 0 ]; do sleep 0.01; done
        done
        [ $((patience -= 10)) -gt 0 ] || exit
    done
) 2>/dev/null
