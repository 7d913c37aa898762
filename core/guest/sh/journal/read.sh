# JOURNAL CONTROL OFFSET LIMIT. Prints a line with the journal's size (-1 if it has gone) and its
# supervisor's life, then up to LIMIT bytes from OFFSET.
. ../lib/journal.sh

journal=$1 offset=$3 limit=$4

# Not every file system lets `-ef` see through /proc, so the held file must also be called deleted.
is_replaced() {
    # shellcheck disable=SC3013 # dash and BusyBox have it
    [ "$journal" -ef "$1" ] || case $(ls -l "$1") in *' (deleted)') return 0 ;; esac
    return 1
}

# The supervisor comes first, so that `dead` with no output means that none will come.
read_life "$2"
[ "$life" != new ] || [ "$offset" -eq 0 ] || life=dead
read_size "$journal"
[ "$life" != alive ] || ! is_replaced "/proc/$supervisor/fd/5" || size=-1
echo "$size $life"
[ "$size" -gt "$offset" ] || exit 0

# dd seeks, where BusyBox's `tail -c` reads the file from its start.
{ dd bs=1 skip="$offset" count=0 && dd bs="$limit" count=1; } <"$journal"
