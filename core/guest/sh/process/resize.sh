# CONTROL COLUMNS ROWS. Resizes the process's terminal.
. ./control.sh

is_on_terminal || fail invalid 'it was not started on a terminal'
await_start

# Once it has ended, its terminal's name may be another's.
is_running || fail conflict 'it has ended'
read -r tty <./tty && stty -F "$tty" cols "$1" rows "$2"
