# FOLDER [JOURNAL]. Prints these for that journal, or for each, with a NUL after each: its name, its
# supervisor's life or `foreign`, the sizes of stdout and stderr, the exit code, the command's pid,
# and its spec or the end of a foreign journal.
#
# The order matters: the sizes are final if it was dead before, and take in no part of the exit
# record if it has no exit code after.
. ../lib/journal.sh

put() {
    printf '%s\000' "$@"
}

cd "$1" 2>/dev/null || exit 0
shift
[ $# -gt 0 ] || set -- *.ndjson .*.ndjson
export LC_ALL=C
exec 2>/dev/null
for file; do
    [ -f "./$file" ] || continue
    stem=./${file%.ndjson} life=foreign code='' command=''
    [ ! -d "$stem.d" ] || read_life "$stem.d"
    put "$file" "$life"
    read_size "./$file" && put "$size"
    read_size "$stem.err" && put "$size"
    read -r code <"$stem.d/exit"
    read -r command <"$stem.d/command"
    put "$code" "$command"
    if [ "$life" = foreign ]; then tail -c 4096 "./$file"; else cat "$stem.d/spec"; fi |
        tr '\000' ' '
    put ''
done
