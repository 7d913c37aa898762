# CONTROL OWN_TEXT. Keeps a run's deadline, so that it holds with no host alive.
#
# Its stdin is the FIFO `alarm`, to which hosts write deadlines (see mr_journal_deadline) and its
# own timers write "ring". Times are hundredths of a second. A deadline that moves later, as most
# do, starts no process: the timer that is running rings early, and another is set then.
export LC_ALL=C
. ../lib/proc.sh
. ../lib/tree.sh

# It ends a run by starting again outside the run's tree and session, as `--end TREE`.
[ "$1" != --end ] || { kill_tree "$2"; exit; }

cd "$1" && read -r supervisor _ <pid || exit
own_text=$2
exec 3>alarm

read_clock() {
    read -r now _ </proc/uptime
    now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

# Nothing stops a timer, so none is set for more than a minute.
set_timer() {
    [ -z "$rings" ] || [ "$due" -lt "$rings" ] || return 0
    nap=$((due - now < 6000 ? due - now : 6000))
    rings=$((now + nap))
    { sleep $((nap / 100)).$((nap / 10 % 10))$((nap % 10)) && echo "ring $rings"; } >&3 &
}

# An agent's helpers, such as MCP servers, stay in its session and read from it. Any other process
# is a command that it left running. What the supervisor started, the agent too, is neither.
runs_commands() (
    cd /proc && read_stat "$supervisor" || exit
    session=$proc_session
    for pid in $(tree_members "$MOORAGE_TREE" ''); do
        read_stat "$pid" || continue
        parent=$proc_parent
        [ "$parent" != "$supervisor" ] || parent=$pid # it may adopt orphans
        ! grep -q moorage-supervisor "$pid/cmdline" "$parent/cmdline" || continue
        [ "$proc_session" = "$session" ] || exit 0
        [ ! -e "$pid/fd/0" ] || [ -p "$pid/fd/0" ] || [ -S "$pid/fd/0" ] || exit 0
    done
    exit 1
)

# An agent may carry on by itself after its turn, and then it writes.
has_just_written() {
    written=$(date -r "/proc/$supervisor/fd/5" +%s) || return
    quiet=$((($(date +%s) - written + 1) * 100))
    [ "$quiet" -lt "$period" ] && due=$((now + period - quiet))
}

is_awaited() {
    [ -n "$awaits" ] && ! tail -c 1048576 "/proc/$supervisor/fd/5" | grep -Eq "$awaits"
}

# The agent's stdin stays open to the last, since some take its end for a turn's normal end.
end_run() {
    MOORAGE_TREE='' exec setsid sh -c "$own_text" sh --end "$tree"
}

has_child() {
    for process in /proc/[0-9]*; do
        lives "${process##*/}" && [ "$proc_parent" = "$1" ] && return
    done
}

# The feeder stands still meanwhile, so a message either voids the deadline or is never delivered.
expire() {
    due=$((now + (period > 100 ? period : 100)))
    if [ -z "$voided_by" ] && { has_just_written || is_awaited || runs_commands; }; then return; fi
    read -r feeder <./feeder
    kill -STOP "$feeder"
    # Before the inbox is read: a `cat` that the feeder has started may yet pass on more.
    has_child "$feeder" && feeding=true || feeding=false
    if tail -c +$((size + 1)) inbox | grep -q "${voided_by:-.}"; then
        due=
    elif [ -n "$voided_by" ]; then
        echo "$note" >expired
        end_run
    elif ! $feeding && echo "$note" >expired; then
        end_run
    fi
    kill -CONT "$feeder"
}

# If the host that launched it dies before it has sent a word, no other may know of it.
read_clock
tree=$MOORAGE_TREE version=0 period=60000 size=0 note=unclaimed voided_by='' awaits='' rings=''
due=$((now + period))

while [ -z "$due" ] || set_timer && read -r word number bytes words condition pattern; do
    read_clock
    if [ "$word" = ring ]; then
        [ "$number" != "$rings" ] || rings=
    elif [ "$word" -gt "$version" ]; then
        version=$word period=$number size=$bytes note=$words voided_by='' awaits='' due=''
        case $condition in
        voided) voided_by=$pattern ;;
        awaits) awaits=$pattern ;;
        esac
        [ "$period" = never ] || due=$((now + period))
    fi
    [ -z "$due" ] || [ "$now" -lt "$due" ] || expire
done
