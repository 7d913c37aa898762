# CALL ARGV... Claims the call, unless another worker has, and runs the command: see folder.sh.
moor_call=$1 moor_size=0
shift
set -C
echo $$ >"$moor_call" || exit
set +C
(exec "$@") <"$moor_call.in" >>"$moor_call.out" 2>>"$moor_call.err"
moor_code=$?
if [ -s "$moor_call.err" ]; then
    tail -c 1048576 "$moor_call.err" >"$moor_call.end" || exit
    moor_size=$(wc -c <"$moor_call.end")
    cat "$moor_call.end" >>"$moor_call.out" || exit
fi
rm -f "$moor_call.in" "$moor_call.err" "$moor_call.end"
printf '\n%d %d' "$moor_size" $moor_code >>"$moor_call.out" && : >"$moor_call.done"
