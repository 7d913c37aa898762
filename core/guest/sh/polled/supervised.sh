# Whether the supervisor of the working folder lives: see supervisor.sh.
# shellcheck disable=SC3013 # dash and BusyBox have -ef
supervised() { read -r owner <pid && [ "/proc/$owner/fd/4" -ef bell ]; } 2>/dev/null
