# USER COMMAND... Becomes the command, as that user, whose name must be safe in shell text. Variables
# are inherited, so that no secret is on a command line; the script's own have a prefix for that.
m_user=$1 m_path=$PATH PATH=$PATH:/usr/bin:/bin
shift
if [ "$(id -u "$m_user")" = "$(id -u)" ]; then
    PATH=$m_path
    exec "$@"
fi

eval "m_home=~$m_user"
# shellcheck disable=SC2016,SC2154 # for the inner shell; eval has set it
set -- sh -c 'export USER="$0" LOGNAME="$0" HOME="$1" PATH="$2"; shift 2; exec "$@"' \
    "$m_user" "$m_home" "$m_path" "$@"
[ "$(id -u)" = 0 ] || exec sudo -n -E -u "$m_user" -- "$@"

# util-linux's `su` would take the terminal away, and BusyBox's `setpriv` cannot change the user.
setpriv --help 2>&1 | grep -q reuid &&
    exec setpriv --reuid "$m_user" --regid "$(id -g "$m_user")" --init-groups "$@"
exec su -p -s /bin/sh -c 'exec "$@"' -- "$m_user" sh "$@"
