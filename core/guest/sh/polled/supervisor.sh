# FOLDER. Reads three lines: a token, `y` if the command has input, and the command. It prints
# `started`, and runs the command with these files for its streams:
#
#   pid           the supervisor's, which lives as long as it has `bell` open as descriptor 4
#   in.N          a chunk of stdin; an empty one is its end
#   bell          a FIFO that takes the name of each chunk once that is whole
#   closed        there once stdin is no longer read
#   out.N, err.N  output, in segments; only a few exist at once, so a slow reader pauses the command
#   status        its exit code, once it has ended
#
# A background child may keep the output open for ever, so its end is marked in the stream itself:
# after `status` come \1 and the token, which the command never sees.
. ../remote/newline.sh

pump() {
    cd "$1" || exit
    n=0 size=0
    while dd bs=65536 count=128 >>"$2.$n" || ! kill -KILL $$; do
        before=$size size=$(wc -c <"$2.$n")
        [ "$size" -gt "$before" ] || break
        [ "$size" -ge 4194304 ] || continue
        while [ -e "$2.$((n - 2))" ]; do sleep 0.05 || sleep 1; done
        n=$((n + 1)) size=0
    done
}

feed() {
    cd "$1" || exit
    while read -r chunk <&4 && [ -s "$chunk" ] && cat "$chunk"; do rm "$chunk"; done
    : >closed
}

read -r moor_token && read -r moor_input && IFS= read -r moor_line || exit
moor_setsid=$(command -v setsid)
mkfifo "$1/bell" "$1/out" "$1/err" && echo $$ >"$1/pid" || exit
exec 4<>"$1/bell"
[ "$moor_input" = y ] || echo >&4
echo started
exec </dev/null >/dev/null 2>&1

# The output goes through FIFOs, since opening /dev/stdout would truncate a file. Stdin is a pipe,
# since opening /dev/stdin would wait for a FIFO's next writer. The command has a session of its own,
# so that `kill 0` spares the supervisor.
pump "$1" out <"$1/out" 4>&- &
pump "$1" err <"$1/err" 4>&- &
exec 5>"$1/out" 6>"$1/err"
{ exec 5>&- 6>&-; feed "$1" & } |
    { exec >&5 2>&6 4>&- 5>&- 6>&-; eval "$moor_line"; exec "$moor_setsid" -- "$@"; }
echo $? >"$1/status"
echo >&4
printf '\1%s' "$moor_token" >&5
printf '\1%s' "$moor_token" >&6
exec 5>&- 6>&-
wait
