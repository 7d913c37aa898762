# CLOCK NOTES FIND_ARGUMENT... Lists files, each as "//", some fields, its path and a newline. No path
# has two slashes in a row, so a name may hold anything. The fields are
#   KIND MODE INODE LINKS SIZE MTIME CTIME         from GNU find, with a letter for the kind
#   S HEX_MODE INODE LINKS SIZE MTIME CTIME DATE   from stat, whose date has the ctime's fraction
# First comes the file CLOCK, which shows the time by the file system's own clock. Then "//M INODE
# /NAME" tells of each file that a process has mapped, and may so change without a trace. A folder
# that its owner may not enter is opened meanwhile, and the folder NOTES remembers how to undo that.
. ../lib/files.sh
. ../lib/unlock.sh
. ../lib/vanished.sh

clock=$1 notes=$2
shift 2
export TZ=UTC0
trap '[ ! -d "$notes" ] || { relock "$notes"; rm -rf "$notes"; }' EXIT
by_find='//%y %m %i %n %s %T@ %C@ %p\n'
by_stat='//S %f %i %h %s %Y %Z %z %n'

{ true >"$clock"; } 2>/dev/null && stat -c "$by_stat" "$clock"
grep -h ' .w.s ' /proc/[0-9]*/maps 2>/dev/null |
    awk '{ inode = $5; sub(/.*\//, ""); print "//M " inode " /" $0 }'

if find /dev/null -printf '' 2>/dev/null; then
    set -- "$@" -printf "$by_find" -type d ! -perm -500
else
    set -- "$@" '(' ! -type d -o -perm -500 ')' -exec stat -c "$by_stat" {} + \
        -o -type d ! -perm -500 -exec stat -c "$by_stat" {} ';'
fi
despite_changes find "$@" '(' -perm -400 -o -exec sh -c "$grant" "$notes/unreadable" u+r {} ';' ')' \
    ! -perm -100 -exec sh -c "$grant" "$notes/unsearchable" u+x {} ';'
