# STATE CWD COMMAND. As run.sh, but leaves the command running with no streams.
. ../lib/fail.sh
. ./enter.sh

enter_sandbox "$1" "$2"
moor_setsid=$(command -v setsid)
eval "$3"
# The second setsid leads a group, so it forks. `&` would leave SIGINT ignored for good.
exec "$moor_setsid" "$moor_setsid" -- "$@" </dev/null >/dev/null 2>&1
