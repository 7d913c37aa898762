# STATE CWD COMMAND. Becomes the command, which is shell that sets "$@" and exports its variables.
# It first prints a full stop, by which the host tells the command's failure from its own.
. ../lib/fail.sh
. ./enter.sh

enter_sandbox "$1" "$2"
printf .
eval "$3"

# A resident shell's child is as good as a new shell, unless the script asks for its own pid or name.
# shellcheck disable=SC2016 # it looks for those words
case ${moor_input+resident}:$1:$2:${4-}:${3-} in
*'$$'* | *'$0'*) ;;
resident:sh:-c:sh:*) moor_text=$3; shift 4; eval "$moor_text"; exit ;;
esac
exec "$@"
