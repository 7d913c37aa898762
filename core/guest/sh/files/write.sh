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
    mode=${mode:-$(stat -c %a "$file")}
else
    make_folder "$folder"
fi

temporary=$folder.moorage-$2
trap 'rm -f "$temporary"' EXIT
umask 077
size=''
true >"$temporary" && printf '%s\000' "$temporary" || exit
# Where the kernel tells a descriptor's offset, that saves a process.
{ cat >&3 || exit; read -r _ size 2>/dev/null </proc/self/fdinfo/3; } 3>>"$temporary"
[ "$size" = "$3" ] || [ "$(wc -c <"$temporary")" -eq "$3" ] || fail io 'its content was cut short'

if [ -n "$in_place" ]; then
    cat "$temporary" >"$file" && { [ -z "$4" ] || chmod "$4" "$file"; }
else
    [ -z "$5" ] || touch -d "@$5" "$temporary"
    chmod "${mode:-644}" "$temporary" && mv -f "$temporary" "$file" && trap - EXIT
fi
