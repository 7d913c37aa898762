# Begins a script that acts on a process, by entering the control folder that is its first argument.
# Such a script fails with `conflict` if it comes too late.
. ../lib/fail.sh
. ../lib/journal.sh

is_running() {
    [ -f exit ] && [ ! -s exit ] && read_life . && [ "$life" != dead ]
}

is_on_terminal() {
    grep -q '"terminal":true' spec
}

await_start() {
    patience=3000
    while [ ! -s command ] && is_running; do
        [ $((patience -= 1)) -gt 0 ] || fail unavailable 'it has not started'
        sleep 0.01
    done
}

cd "$1" 2>/dev/null || fail not_found 'there is no process or run of that id'
shift
