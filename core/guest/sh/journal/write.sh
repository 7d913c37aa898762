# CONTROL OFFSET ALARM RING. Prints the inbox's size (-1 if it has gone), and unless that is short
# of OFFSET, puts its stdin there. ALARM is a line for the watcher, and RING is for the feeder.
. ../lib/journal.sh

export LC_ALL=C
read_size "$1/inbox"
echo "$size"
[ "$size" -ge "$2" ] || exit 0
cd "$1" || exit
[ -z "$3" ] || [ ! -p alarm ] || printf %s "$3" 1<>alarm

# dd copies a byte at a time, so it takes only the short line that a RING stands for. Otherwise it
# just moves the offset that it shares with cat.
if [ -n "$4" ]; then
    dd bs=1 seek="$2" conv=notrunc
else
    dd bs=1 seek="$2" count=0 conv=notrunc </dev/null 2>/dev/null && cat
fi 1<>inbox || exit
if [ "$size" -eq "$2" ]; then ring "$4"; else ring; fi
