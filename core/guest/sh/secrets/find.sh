# SINCE STATE FOLDER... Prints each of the lines on stdin that is in a file below the folders, or in a
# commit that was made there since that second. It passes over the folders of Moorage's own files.
export LC_ALL=C
since=$1 state=$2 lines=$(cat)
shift 2
# BusyBox's `grep -r` would wait at a FIFO, and looks no further in a line than its first NUL.
find "$@" '(' -path "$state" -o -name 'moorage-calls-*' -o -name moorage-input ')' -prune -o \
    -type f -exec cat {} + -o -name .git -exec \
    git --git-dir {} log --all --reflog --since "@$since" --patch --text --no-textconv ';' 2>/dev/null |
    tr '\0' '\n' | grep -oF -f /proc/self/fd/3 3<<END | sort -u
$lines
END
