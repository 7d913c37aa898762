# Makes $moor_calls, which only the sandbox's user can enter. Each call has these files there:
#
#   ID       the claim, with the pid of the shell that runs the command
#   ID.in    its input. Each piece is written at its own offset, so a repeat is harmless
#   ID.out   its stdout; then the end of its stderr, and a line with that size and its exit code
#   ID.done  there once ID.out is whole
#
# A script's reply is whole if it ends with a full stop. These scripts export nothing.
. ../lib/fail.sh

moor_calls=${TMPDIR:-/tmp}/moorage-calls-$USER
# shellcheck disable=SC2174 # the mode is for the last folder alone
[ -d "$moor_calls" ] || mkdir -p -m 700 "$moor_calls"
# shellcheck disable=SC3067 # dash and BusyBox have -O
[ -O "$moor_calls" ] || fail unavailable "cannot keep files in $moor_calls"
