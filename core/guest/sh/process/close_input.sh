# CONTROL. Ends the process's input, or types Ctrl-D on its terminal.
. ./control.sh

is_running || exit 0
if is_on_terminal; then printf '\004' >>inbox; else : >eof; fi && ring
