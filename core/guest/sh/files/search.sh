# shellcheck shell=sh
# STEP FOLDER GREP_FLAGS PATTERN [FILE...]. One of the three steps in sandbox/files/search.c:
#   candidates  prints the name of each file, and a NUL
#   matching    reads such names, and prints those of the files that match
#   lines       prints for each FILE a line of `=`, and then what grep finds in it
# shellcheck disable=SC2086 # the flags are several words
. ../lib/files.sh

enter "$2"
step=$1 flags=$3 pattern=$4
shift 4
case $step in
candidates)
    find . -name .git -prune -o -type f -print0 2>/dev/null || :
    ;;
matching)
    echo | grep -q $flags -e "$pattern" || [ $? = 1 ] || fail invalid 'Not a regular expression'
    xargs -0 grep -lsI $flags -e "$pattern" || :
    ;;
lines)
    # BusyBox's grep takes -I, but does not know a binary file.
    reads_binary=$(printf '\000a\n' | grep -cI '')
    for file; do
        echo '='
        [ "$reads_binary" = 0 ] || [ "$(tr -dc '\000' <"$file" | wc -c)" -eq 0 ] || continue
        grep -hnsI $flags -e "$pattern" "$file"
    done | cut -b 1-4020
    ;;
esac
