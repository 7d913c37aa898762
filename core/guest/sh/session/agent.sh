# SECRETS COMMAND [terminal [PROFILE_FOLDER]]. Starts a session's agent, or its terminal interface.
# shellcheck disable=SC1090 # a file of exports
[ ! -f "$1" ] || . "$1"
[ -z "$4" ] || export MOORAGE_PROFILE="$HOME/$4"
exec sh -c "$2" sh ${3:+"$3"}
