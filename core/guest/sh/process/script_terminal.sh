# CODE_FILE LINE. As relay_terminal.sh, on a terminal that `script` makes. BusyBox's does not pass
# the exit code on, so LINE runs the command under keep_code.sh.
SHELL=/bin/sh script -q -c "$2" /dev/null
read -r m_code <"$1" && exit "$m_code"
