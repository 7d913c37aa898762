# Runs a command for as long as a connection lasts. Services differ in whether stdin can be closed,
# whether an exit code arrives, and what a dropped connection does, so this settles all three within
# the streams themselves.
#
# It reads STATE CWD TOKEN TREE COMMAND as a line of shell, and then frames: a size on a line, and
# that many bytes. Size 0 ends the command's input. If the connection ends first the tree is killed,
# so a command never takes half of its input for the whole, and a dead host leaves nothing running.
# Moorage's own brief scripts end their input with `last` instead, and then finish whatever happens.
#
# On both outputs, the command's bytes stand between \2 TOKEN started \3 and \1 TOKEN EXIT_CODE. That
# leaves out what a login prints before, and what a background child prints after.
. ../lib/tree.sh
. ./enter.sh
. ./newline.sh

# As in lib/fail.sh, but in place of `started`.
fail() {
    printf '\2%s\nmoorage: %s: %s\3' "$moor_token" "$1" "$2"
    exit
}

feed() {
    exec <&3 3<&- 4>&- 5>&- 6>&-
    while read -r size; do
        case $size in
        0) exec >/dev/null ;;
        last) exec cat >/dev/null ;;
        *) dd bs="$size" count=1 iflag=fullblock ;;
        esac
    done
    kill_tree "$moor_tree"
}

# It stays beside the command, so that the tree has a root whose variables can always be read.
# shellcheck disable=SC2016 # for the inner shell
moor_root='printf "\2%sstarted\3" $1 >&6; printf "\2%sstarted\3" $1; shift
(exec 2>&6 6>&-; exec "$@"); exit $?'

IFS= read -r moor_line || exit
eval "$moor_line"
moor_token=$3 moor_tree=$4 moor_line=$5 moor_sh=$(command -v sh)
moor_setsid=$(command -v setsid) || fail unsupported 'setsid is not installed'
enter_sandbox "$1" "$2"

exec 3<&0 4>&1 6>&2 2>/dev/null
moor_feeder=$(
    exec 5>&1
    { feed & echo $! >&5; } | {
        export MOORAGE_TREE="$moor_tree"
        eval "$moor_line"
        exec "$moor_sh" -c "$moor_root" sh "$moor_token" "$moor_setsid" -- "$@" >&4 3<&- 4>&- 5>&-
    }
)
moor_code=$?
kill -KILL "$moor_feeder"
[ -d "$1" ] || exit
printf '\1%s%03d' "$moor_token" $moor_code >&6
printf '\1%s%03d' "$moor_token" $moor_code
