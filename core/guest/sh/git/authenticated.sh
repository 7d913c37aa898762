# GIT_ARGUMENT... Runs git with the credentials on stdin. A redirect would take them elsewhere, and
# housekeeping would drop the borrowed objects that only the user's repository refers to.
. ./no_settings.sh

read -r credentials || exit
export LANGUAGE=en GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=http:https GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="Authorization: Basic $credentials"
exec git -c http.followRedirects=false -c core.hooksPath=/dev/null -c gc.auto=0 \
    -c maintenance.auto=false "$@" </dev/null
