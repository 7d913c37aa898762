# shellcheck disable=SC2154 # see launch.sh
. ./launch.sh

# The lock file stops it installing its plug-in kit.
mkdir -p ~/.config/opencode/node_modules
lock=~/.config/opencode/package-lock.json
[ -s "$lock" ] || echo '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}' >"$lock"
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1

[ -z "$ANTHROPIC_BASE_URL" ] || export ANTHROPIC_BASE_URL="${ANTHROPIC_BASE_URL%/v1}/v1"
[ -z "$GEMINI_API_KEY" ] || export GOOGLE_GENERATIVE_AI_API_KEY="$GEMINI_API_KEY"
google=''
[ -z "$GOOGLE_GEMINI_BASE_URL" ] ||
    google='"provider":{"google":{"options":{"baseURL":"{env:GOOGLE_GEMINI_BASE_URL}/v1beta"}}},'
# With only Google's key it would choose an image model.
[ -n "$ANTHROPIC_API_KEY$OPENAI_API_KEY" ] || google=$google'"model":"google/gemini-3.1-pro-preview",'

if [ -n "$MOORAGE_PROFILE" ]; then
    export OPENCODE_CONFIG_DIR="$MOORAGE_PROFILE"
    mkdir -p "$MOORAGE_PROFILE/node_modules" "$MOORAGE_PROFILE/plugins"
    cp "$lock" "$MOORAGE_PROFILE"

    # The last permission that matches counts, and only a plug-in comes after a project's settings.
    cat >"$MOORAGE_PROFILE/plugins/deny.js" <<END
export const deny = async () => ({
  config: async (config) => {
    for (const holder of [config, ...Object.values(config.agent)])
      for (const tool of $(cat "$MOORAGE_PROFILE/denied")) {
        delete holder.permission?.[tool];
        holder.permission = { ...holder.permission, [tool]: "deny" };
      }
  },
});
END
fi

# Its own provider, which needs no key, would send code where the user did not ask.
export OPENCODE_CONFIG_CONTENT='{'"$google"'"share":"disabled","disabled_providers":["opencode"],
    "permission":{"*":"allow","question":"deny"},
    "default_agent":"ask",
    "agent":{"allow":{"mode":"primary"},"ask":{"mode":"primary",
        "permission":{"bash":"ask","edit":"ask","webfetch":"ask","task":"ask"}}}}'

[ "$1" != terminal ] || start "$program"
start "$program" acp
