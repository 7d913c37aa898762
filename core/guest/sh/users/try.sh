# USER WORD... Prints `missing` if there is no such user, and `refused` if a command that starts with
# those words cannot become it.
id "$1" >/dev/null 2>&1 || { echo missing; exit; }
shift
"$@" true >/dev/null 2>&1 || echo refused
