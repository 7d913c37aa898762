# PATH [UNIT FIRST BYTES]. Prints a file, or so many bytes of it from the FIRST byte (if UNIT is -c)
# or line (-n), counting from 1.
. ../lib/files.sh

need_file "$1"
[ $# -gt 1 ] || exec cat "$1"
[ "$3" != 1 ] || exec head -c "$4" "$1"

# The pipe would hide a failure of `tail`, so the file is tried first.
head -c 1 "$1" >/dev/null || exit
tail "$2" "+$3" "$1" 2>/dev/null | head -c "$4"
