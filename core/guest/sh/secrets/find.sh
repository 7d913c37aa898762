# shellcheck shell=sh
# FOLDER... Prints `found` if any file below them holds one of the lines on stdin.
if LC_ALL=C grep -rqsF -f - "$@"; then echo found; fi
