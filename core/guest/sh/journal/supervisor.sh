# CONTROL JOURNAL ERRORS NONCE WATCHER COMMAND... Runs the command, once however often it is
# launched, from the inbox into the journal. WATCHER is the text of agent_watchdog.sh, or empty.
#
# Names begin with `m_` so that the command gets its own variables unchanged.
. ../lib/proc.sh
. ../lib/drain.sh

m_control=$1 m_journal=$2 m_errors=$3 m_nonce=$4 m_watch=$5 m_watcher=''
shift 5
exec 2>/dev/null

# On a full disk, a claim that cannot be written is withdrawn.
write_claim() {
    echo "$$ $proc_started" || { rm -f "$m_control/pid"; exit 1; }
}

# Copies what is new in the inbox. A ring that holds an offset says that one short line of text was
# added there. If nothing else is due, the shell can pass that on without starting a process.
# $m_fed is how far the inbox has been read, or empty if the kernel must be asked.
pass_on() {
    [ -z "$m_ring" ] || [ -n "$m_fed" ] || read -r _ m_fed </proc/self/fdinfo/3
    if [ -n "$m_ring" ] && [ "$m_fed" = "$m_ring" ]; then
        IFS='' read -r m_line <&3 && printf '%s\n' "$m_line" && m_fed=$((m_fed + ${#m_line} + 1))
    else
        m_fed=''
        cat <&3
    fi
}

feed() {
    cd "$m_control" && exec 3<inbox 4<>bell 6>&- || exit
    export LC_ALL=C
    m_ring='' m_fed=''
    until [ -e eof ]; do pass_on && read -r m_ring <&4 || exit; done
    [ ! -s inbox ] || cat <&3
}

# Stderr is complete before the exit file is written, and that before the record, which starts on a
# fresh line because output may end without one. With no watcher to read it, `alarm` is held open
# until then, for await_exit.sh.
run() {
    exec 5>&-
    [ -n "$m_watch" ] || exec 6<>"$m_control/alarm"
    LC_ALL=C cat 6>&- <"$m_control/stderr" >>"$m_errors" &
    m_pump=$!
    { feed & echo $! >"$m_control/feeder"; } | (exec "$@" 6>&- 2>"$m_control/stderr")
    m_code=$?
    read -r m_feeder <"$m_control/feeder" && kill "$m_feeder" ${m_watcher:+"$m_watcher"}
    drain $m_pump
    echo $m_code >"$m_control/exit"
    printf '\n{"__exit":%d,"__nonce":"%s"}\n' $m_code "$m_nonce"
}

# Output goes through a pipe because `echo >/dev/stdout` would truncate a file. What cannot be
# written is lost, and the command may be waiting for an answer to it, so the supervisor dies to let
# the hosts know.
keep_output() {
    LC_ALL=C cat >&5 || [ $? -gt 128 ] || { true >"$m_control/full"; kill -9 $$; }
}

# Whoever creates the pid file is the supervisor, and any other launch ends here.
read_stat $$
set -C
write_claim >"$m_control/pid" || exit 0
set +C

# Hosts look at this descriptor to tell whether another file has been put in the journal's place.
exec 5>>"$m_journal"
[ -z "$m_watch" ] || {
    sh -c "$m_watch" "$0" "$m_control" "$m_watch" <&6 >/dev/null 5>&- &
    m_watcher=$!
} 6<>"$m_control/alarm"
run "$@" | keep_output
