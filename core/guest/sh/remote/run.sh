# shellcheck shell=sh
# STATE CWD COMMAND. Becomes the command, which is shell that sets "$@" and exports its variables.
. ../lib/fail.sh
. ./enter.sh

enter_sandbox "$1" "$2"
eval "$3"
exec "$@"
