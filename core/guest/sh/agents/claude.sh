# shellcheck disable=SC2154 # see launch.sh
. ./launch.sh

export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
# It refuses to stop asking as root, unless it is told that this was meant.
[ "$(id -u)" != 0 ] || export IS_SANDBOX=1

if [ -n "$MOORAGE_PROFILE" ]; then
    usual=${CLAUDE_CONFIG_DIR:-$HOME/.claude}
    mkdir -p "$usual/projects"
    inherit "$usual" "$MOORAGE_PROFILE"
    export CLAUDE_CONFIG_DIR="$MOORAGE_PROFILE"
    export CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=0 CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS=0
    system=$MOORAGE_PROFILE/system.md
    [ ! -f "$system" ] || set -- "$1" --system-prompt-file "$system"
fi

[ "$1" != terminal ] || { shift && start "$program" --cli "$@"; }
start "$program"
