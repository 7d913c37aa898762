# DRAFT LOOKS. Runs detached beside write.sh, and removes its temporary file if that dies with its
# host. A polled one waits on instead, so a file that has not grown in so many looks goes too.
. ../lib/drafts.sh

known='' same=0
while size=$(stat -c %s "$1" 2>/dev/null); do
    [ "$size" = "$known" ] || same=0
    known=$size same=$((same + 1))
    { [ "$same" -le "$2" ] && has_writer "$1"; } || exec rm -f -- "$1"
    if [ "$same" -lt 10 ]; then sleep 0.3; else sleep 2; fi
done
