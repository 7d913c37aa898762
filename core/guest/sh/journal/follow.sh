# JOURNAL CONTROL OFFSET. Prints the journal from OFFSET as it grows, and a sign of life on stderr
# each second. It ends at anything unusual, and after a minute.
. ../lib/journal.sh

journal=$1 control=$2 quiet=0 reached=''
export LC_ALL=C
exec 3<"$journal" 4>&2 2>/dev/null && dd bs=1 skip="$3" count=0 <&3 || exit

read_clock() {
    read -r now _ </proc/uptime
    now=${now%.*}
}

# Usage: pass_on COMMAND, where that waits for a time when there may be more.
pass_on() {
    read_clock
    last=$((now + 60)) beat=''
    # shellcheck disable=SC3013 # dash and BusyBox have it
    while [ "$now" -lt $last ] && [ "$journal" -ef /proc/$$/fd/3 ]; do
        read_life "$control"
        [ "$life" != dead ] && cat <&3 || exit
        [ "$now" = "$beat" ] || { beat=$now && echo >&4; } || exit
        "$@" >/dev/null || exit
        read_clock
    done
}

# Prints something whenever the journal grows, and each second. The bytes are not believed, since
# tail would begin again at a file that was cut short. Given a name, it would use up one of the few
# inotify instances that a machine allows each user.
announce_growth() {
    exec 3<&- 4>&-
    tail -c 1 -f -s 0.01 --pid=$$ <"$journal" &
    while sleep 1 && echo; do :; done &
}

# Sleeps for longer, up to a fifth of a second, the longer the journal has been quiet. It sleeps on
# for a while if the supervisor's offset is still ours, which takes no process to see.
nap() {
    before=$reached
    read -r _ reached </proc/$$/fdinfo/3
    [ "$reached" = "$before" ] || quiet=0
    enough=$((quiet + 400))
    while [ $quiet -lt $enough ]; do
        pause=$((quiet < 800 ? 2 + quiet / 4 : 200))
        quiet=$((quiet + pause))
        sleep 0.$((pause / 100))$((pause / 10 % 10))$((pause % 10)) || return
        read -r _ written <"/proc/$supervisor/fdinfo/5" || break
        [ "$written" = "$reached" ] || break
    done
}

case $(tail --version) in
*GNU*) announce_growth | pass_on dd bs=65536 count=1 ;;
*) pass_on nap ;;
esac
