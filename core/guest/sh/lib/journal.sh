# A journal's files, which guest/journal/journal.h lists.
. ./proc.sh

# Usage: read_life CONTROL. Sets $supervisor to its pid, and $life to `alive`, `dead`, or `new` if
# none has claimed the run yet.
# shellcheck disable=SC2034 # for the caller
read_life() {
    supervisor='' life=new
    read -r supervisor started 2>/dev/null <"$1/pid" || return 0
    lives "$supervisor" "$started" && life=alive || life=dead
}

# Usage: read_size FILE. Sets $size, to -1 if there is no such file.
# shellcheck disable=SC2034,SC2046 # for the caller; it splits the fields
read_size() {
    if [ -f "$1" ]; then set -- $(LC_ALL=C ls -lnL "$1"); else set --; fi
    size=${5:--1}
}

# Usage: ring [LINE_OFFSET], in the control folder. Wakes the feeder: see journal/supervisor.sh.
# shellcheck disable=SC2120
ring() {
    [ ! -p bell ] || echo "${1-}" 1<>bell
}
