# ID WAY OFFSET END. Stores a piece of the call's input, unless the call has started. For the WAY
# `stdin` it comes there, and otherwise as base64 in $MOORAGE_INPUT_0, $MOORAGE_INPUT_1 and so on.
. ./folder.sh

moor_call=$moor_calls/$1
unset moor_text moor_part
moor_n=0
while eval "moor_part=\$MOORAGE_INPUT_$moor_n"; [ "$moor_part" ]; do
    unset MOORAGE_INPUT_$moor_n
    moor_text=$moor_text$moor_part moor_n=$((moor_n + 1))
done
if [ ! -e "$moor_call" ]; then
    {
        [ "$3" = 0 ] || dd bs=1 seek="$3" count=0 conv=notrunc </dev/null 2>/dev/null
        if [ "$2" = stdin ]; then cat; else printf %s "$moor_text" | base64 -d; fi
    } 1<>"$moor_call.in" || exit
    # A piece that was cut on its way gets no reply, and so is sent again.
    [ "$(wc -c <"$moor_call.in")" -ge "$4" ] || exit 0
fi
