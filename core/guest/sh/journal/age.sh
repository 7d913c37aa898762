# JOURNAL. Prints how many seconds ago it was last written, by the sandbox's own clock.
written=$(date -r "$1" +%s) && echo $(($(date +%s) - written))
