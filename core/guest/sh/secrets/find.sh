# SINCE FOLDER... Prints each of the lines on stdin that is in a file below them, or in a commit that
# was made there since that second.
export LC_ALL=C
since=$1 lines=$(cat)
shift
# BusyBox's `grep -r` would wait at a FIFO, and looks no further in a line than its first NUL.
find "$@" -type f -exec cat {} + -o -name .git -exec \
    git --git-dir {} log --all --reflog --since "@$since" --patch --text --no-textconv ';' 2>/dev/null |
    tr '\0' '\n' | grep -oF -f /proc/self/fd/3 3<<END | sort -u
$lines
END
