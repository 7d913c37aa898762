# CONTROL. Sleeps until the command has exited, which is when the supervisor lets go of `alarm`. It
# ends at once if none holds that, as those of version 1 do not.

# Opening it for reading alone would wait for a writer.
# shellcheck disable=SC2094
[ -p "$1/alarm" ] && exec 3<>"$1/alarm" <"$1/alarm" 3>&- && exec cat
