# shellcheck disable=SC2154 # see launch.sh
. ./launch.sh

base='"security":{"auth":{"selectedType":"gemini-api-key"},"folderTrust":{"enabled":false}},
    "privacy":{"usageStatisticsEnabled":false},
    "general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}'
mkdir -p ~/.gemini
[ -s ~/.gemini/settings.json ] || echo "{$base}" >~/.gemini/settings.json
export GEMINI_CLI_NO_RELAUNCH=true

if [ -n "$MOORAGE_PROFILE" ]; then
    export GEMINI_CLI_HOME="$MOORAGE_PROFILE"
    own=$MOORAGE_PROFILE/.gemini system=$MOORAGE_PROFILE/system.md
    mkdir -p ~/.gemini/tmp "$own"
    printf '{%s,%s}' "$base" "$(cat "$MOORAGE_PROFILE/settings")" >"$own/settings.json"
    inherit ~/.gemini "$own"
    [ ! -f "$system" ] || export GEMINI_SYSTEM_MD="$system"
fi

[ "$1" != terminal ] || start "$program"
start "$program" --acp
