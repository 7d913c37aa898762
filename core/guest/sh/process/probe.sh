# FOLDER [JOURNAL]. Prints these for that journal, or for each, with a NUL after each: its name, its
# supervisor's life or `foreign`, the sizes of stdout and stderr, the exit code, the command's pid,
# and its spec or the end of a foreign journal. A list of all leaves the sizes empty.
#
# The order matters: the sizes are final if it was dead before, and take in no part of the exit
# record if it has no exit code after.
. ../lib/journal.sh

put() {
    printf '%s\000' "$@"
}

cd "$1" 2>/dev/null || exit 0
only=$2 size=''
shift
[ $# -gt 0 ] || set -- *.ndjson .*.ndjson
export LC_ALL=C
exec 2>/dev/null
for file; do
    [ -f "./$file" ] || continue
    stem=./${file%.ndjson} life=foreign code='' command=''
    [ ! -d "$stem.d" ] || read_life "$stem.d"
    put "$file" "$life"
    for stream in "./$file" "$stem.err"; do
        [ -z "$only" ] || read_size "$stream"
        put "$size"
    done
    read -r code <"$stem.d/exit"
    read -r command <"$stem.d/command"
    put "$code" "$command"
    case $life in
    foreign) tail -c 4096 "./$file" | tr '\000' ' ' ;;
    *) tr '\000' ' ' <"$stem.d/spec" ;;
    esac
    put ''
done
