# STEP FOLDER GREP_FLAGS PATTERN [FILE...]. One of the three steps in sandbox/files/search.c:
#   candidates  prints the name of each file, and a NUL
#   matching    reads such names, and prints those of the files that match
#   lines       prints what grep finds in the FILEs, with a name and a NUL before the lines of each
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
    if echo | grep -q --null '' 2>/dev/null; then
        grep --null -HnsI $flags -e "$pattern" "$@" | cut -b 1-8200
        exit
    fi
    # BusyBox's grep can neither mark the end of a name, nor tell a binary file.
    for file; do
        [ "$(tr -dc '\000' <"$file" | wc -c)" -eq 0 ] || continue
        printf '%s\000' "$file"
        grep -hns $flags -e "$pattern" "$file" | cut -b 1-4020
    done
    ;;
esac
