# STATE CWD COMMAND. Becomes the command, which is shell that sets "$@" and exports its variables.
# It first prints a full stop, by which the host tells the command's failure from its own.
. ../lib/fail.sh
. ./enter.sh

enter_sandbox "$1" "$2"
printf .
eval "$3"
exec "$@"
