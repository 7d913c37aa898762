# CONTROL. Adds its stdin to the process's input.
. ./control.sh

if [ -e eof ] || ! is_running; then
    fail conflict 'it has ended, or its input is closed (see open_input)'
fi
cat >>inbox && ring
