# For a file $1 that was uploaded ahead of a command. One call in 64 deletes those beside it whose
# commands never ran.
case $1 in *[0-3]0) find "${1%/*}" -type f -mmin +5 -exec rm -f {} + 2>/dev/null ;; esac
