# SINCE STATE FOLDER... Prints each of the lines on stdin that is below the folders: in a name, a
# link, a file, or a commit made since that second. It passes over Moorage's own files.
. ../lib/matching.sh

since=$1 state=$2
shift 2
walk() {
    find "$@" 2>/dev/null
}
set -- "$@" '(' -path "$state" -o -name 'moorage-calls-*' -o -name moorage-input ')' -prune -o
# One after the other, since what one find starts would write into the middle of its own lines.
{
    walk "$@" -print
    walk "$@" -type l -exec ls -ld {} +
    walk "$@" -type f -exec cat {} +
    walk "$@" -name .git -exec \
        git --git-dir {} log --all --reflog --since "@$since" --patch --text --no-textconv ';'
} | matching
