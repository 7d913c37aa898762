# shellcheck shell=sh
# FOLDER... Prints each of the lines on stdin that some file below them holds.
export LC_ALL=C
lines=$(cat)
# BusyBox's `grep -r` would wait at a FIFO, and looks no further in a line than its first NUL.
find "$@" -type f -exec cat {} + 2>/dev/null | tr '\0' '\n' |
    grep -oF -f /proc/self/fd/3 3<<END | sort -u
$lines
END
