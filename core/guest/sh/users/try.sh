# USER WORD... Prints `missing` if there is no such user, and `refused` if a command that starts with
# those words cannot become it.
wanted=$(id -u "$1" 2>/dev/null) || { echo missing; exit; }
shift
# Where there is only one user, becoming another may seem to work.
[ "$("$@" id -u 2>/dev/null)" = "$wanted" ] || echo refused
