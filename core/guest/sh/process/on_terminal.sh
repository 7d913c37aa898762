# CONTROL COLUMNS ROWS COMMAND... Runs on a new terminal, and sets that up for the command.
tty >"$1/tty"
stty cols "$2" rows "$3"
shift 3
export TERM="${TERM:-xterm-256color}"
exec "$@"
