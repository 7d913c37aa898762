# PATH ID SIZE MODE SECONDS, of which the last two may be empty. Replaces a file by stdin, and first
# prints the name of the temporary file and a NUL. SIZE shows whether the host died while sending.
# Permissions count as they would for the shell, so a file in a folder that may not be written to is
# written in place.
. ../lib/files.sh

file=$1 mode=$4 in_place=''
if [ -L "$file" ]; then
    # The dot keeps any newline at the end of the name.
    file=$(readlink -f "$file" && echo .) || fail not_found 'No such file or directory'
    file=${file%??}
fi
case $file in */) fail invalid 'Is a directory' ;; esac

folder=${file%/*}/
if [ -e "$file" ]; then
    need_file "$file"
    [ -w "$file" ] || (: >>"$file") || exit
    [ -w "$folder" ] || folder=${TMPDIR:-/tmp}/ in_place=yes
else
    make_folder "$folder"
fi

temporary=$folder.moorage-$2
trap 'rm -f "$temporary"' EXIT
# Most files have the mode that a new one gets, and then need no chmod. For any other, the temporary
# file starts again as a private one, in case someone has opened it meanwhile.
if [ -z "$mode$in_place" ] && [ -e "$file" ]; then
    true >"$temporary" || exit
    modes=$(stat -c %a "$file" "$temporary")
    mode=${modes%%[!0-7]*}
    if [ "$mode" = "${modes#"$mode"?}" ]; then mode=kept; else rm -f "$temporary"; fi
fi
umask 077
true >"$temporary" && printf '%s\000' "$temporary" || exit

# Usage: fill COMMAND... Where the kernel tells a descriptor's offset, that saves a process.
fill() {
    { "$@" >&3 || return; read -r _ size 2>/dev/null </proc/self/fdinfo/3 || :; } 3>"$temporary"
}

# A resident shell has the content at hand. If that fails, cat is better at saying why.
size=''
# shellcheck disable=SC2059
[ -z "${moor_input-}" ] || fill printf "$moor_input" 2>/dev/null
[ "$size" = "$3" ] || fill cat || exit
[ "$size" = "$3" ] || [ "$(wc -c <"$temporary")" -eq "$3" ] || fail io 'its content was cut short'

if [ -n "$in_place" ]; then
    cat "$temporary" >"$file" && { [ -z "$4" ] || chmod "$4" "$file"; }
else
    [ -z "$5" ] || touch -d "@$5" "$temporary"
    [ "$mode" = kept ] || chmod "${mode:-644}" "$temporary" || exit
    mv -f "$temporary" "$file" && trap - EXIT
fi
