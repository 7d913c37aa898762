
# Usage: read_stat PID. Sets $proc_state, $proc_parent, $proc_session and $proc_started, or fails if
# there is no such process. It starts none.
# shellcheck disable=SC2034,SC2086 # they are for the caller; it splits the fields
read_stat() {
    read -r proc_stat 2>/dev/null <"/proc/$1/stat" || return
    set -- ${proc_stat##*) }
    proc_state=$1 proc_parent=$2 proc_session=$4 proc_started=${20}
}

# Usage: lives PID [START_TIME]
lives() {
    read_stat "$1" && [ "$proc_state" != Z ] && [ "$proc_started" = "${2-$proc_started}" ]
}
