# shellcheck disable=SC2154 # see launch.sh
. ./launch.sh

store=${MOORAGE_LOGIN:+file}
store=${store:-ephemeral}
export CODEX_HOME="$HOME/.codex-$store"
mkdir -p "$CODEX_HOME"
# A login that it has refreshed is newer than ours.
[ "$store" != file ] || [ -s "$CODEX_HOME/auth.json" ] ||
    (umask 077 && printf %s "$MOORAGE_LOGIN" >"$CODEX_HOME/auth.json")
unset MOORAGE_LOGIN MOORAGE_id_token MOORAGE_access_token MOORAGE_refresh_token

# Its shell snapshots would hold the key.
# shellcheck disable=SC2016 # quotes in a here-document stop no expansion
cat >"$CODEX_HOME/config.$$" <<END
check_for_update_on_startup = false
cli_auth_credentials_store = '$store'
${OPENAI_BASE_URL:+openai_base_url = '$OPENAI_BASE_URL'}
analytics.enabled = false
features.plugins = false
features.shell_snapshot = false
END
mv "$CODEX_HOME/config.$$" "$CODEX_HOME/config.toml"

if [ -n "$MOORAGE_PROFILE" ]; then
    cat "$CODEX_HOME/config.toml" "$MOORAGE_PROFILE/profile.toml" >"$MOORAGE_PROFILE/config.toml"
    mkdir -p "$CODEX_HOME/sessions"
    inherit "$CODEX_HOME" "$MOORAGE_PROFILE"
    export CODEX_SQLITE_HOME="$CODEX_HOME"
    CODEX_HOME=$MOORAGE_PROFILE

    # A project's own settings override that file, but not this variable.
    denied=$(cat "$MOORAGE_PROFILE/denied")
    case $CODEX_CONFIG in *:*) others=${CODEX_CONFIG%\}*}, ;; *) others='{' ;; esac
    [ -z "$denied" ] || export CODEX_CONFIG="$others$denied}"
fi

[ "$1" != terminal ] || start "${program%-acp}"
export NO_BROWSER=1 DEFAULT_AUTH_REQUEST='{"methodId":"api-key"}'
start "$program"
