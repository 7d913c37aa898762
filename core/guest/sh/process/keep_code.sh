# CODE_FILE COMMAND... Runs the command, and writes down its exit code. It outlives the Ctrl-C that
# ends the command, and keeps its own remarks off the screen.
trap : INT QUIT
exec 8>&2 2>/dev/null
(shift && exec "$@" 2>&8 8>&-)
echo $? >"$1"
