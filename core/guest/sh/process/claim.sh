# CONTROL JOURNAL ERRORS open|closed. Records the spec on its stdin, and makes the journal's files.
# Prints `first`, or else the spec that came first, or nothing if the journal is another program's.
# keeper/builtins.c does the same for a new id.
. ../journal/new_files.sh

[ ! -f "$2" ] || [ -d "$1" ] || exit 0
mkdir -p "$1" && cd "$1" && cat >spec.$$ || exit
[ -e spec ] || [ "$4" = open ] || : >eof

# A link appears whole, and only once.
if ln spec.$$ spec 2>/dev/null; then echo first; else cat spec || exit; fi
rm -f spec.$$ &
make_files "$2" "$3" && wait
