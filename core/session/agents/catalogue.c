/*
 * Each launch text turns off updates and telemetry, and keeps the key out of files. None replaces
 * a file of the user's, who may have mounted settings of their own.
 */
#include "session/agents/catalogue.h"

#include "base/json.h"
#include "io/fd.h"

/*
 * With a profile, its folder becomes the agent's own. `inherit FROM TO` links in what that lacks,
 * above all the agent's history, so that a change of profile keeps the conversation.
 */
#define INHERIT_FUNCTION                                                                           \
    "inherit() {\n"                                                                                \
    "  mkdir -p \"$2\"\n"                                                                          \
    "  for file in \"$1\"/* \"$1\"/.[!.]*; do\n"                                                   \
    "    [ ! -e \"$file\" ] || [ -e \"$2/${file##*/}\" ] || ln -s \"$file\" \"$2\"\n"              \
    "  done\n"                                                                                     \
    "}\n"

/* Claude Code refuses to stop asking as root, unless it is told that this was meant. */
static const char claude_launch[] = INHERIT_FUNCTION
    "export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\n"
    "[ \"$(id -u)\" != 0 ] || export IS_SANDBOX=1\n"
    "if [ -n \"$MOORAGE_PROFILE\" ]; then\n"
    "  usual=${CLAUDE_CONFIG_DIR:-$HOME/.claude}; mkdir -p \"$usual/projects\"\n"
    "  export CLAUDE_CONFIG_DIR=\"$MOORAGE_PROFILE\"; inherit \"$usual\" \"$MOORAGE_PROFILE\"\n"
    "  export CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=0 CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS=0\n"
    "  system=$MOORAGE_PROFILE/system.md\n"
    "  [ ! -f \"$system\" ] || set -- \"$1\" --system-prompt-file \"$system\"\n"
    "fi\n" MR_IF_TERMINAL
    "{ shift; start \"$program\" --cli \"$@\"; }\n"
    "start \"$program\"\n";

/* Its shell snapshots would hold the key. A login that it has refreshed is newer than ours. */
static const char codex_launch[] = INHERIT_FUNCTION
    "store=${MOORAGE_LOGIN:+file}; store=${store:-ephemeral}\n"
    "export CODEX_HOME=\"$HOME/.codex-$store\"\n"
    "mkdir -p \"$CODEX_HOME\"\n"
    "[ $store != file ] || [ -s \"$CODEX_HOME/auth.json\" ] ||\n"
    "  (umask 077; printf %s \"$MOORAGE_LOGIN\" >\"$CODEX_HOME/auth.json\")\n"
    "unset MOORAGE_LOGIN MOORAGE_id_token MOORAGE_access_token MOORAGE_refresh_token\n"
    "cat >\"$CODEX_HOME/config.$$\" <<END\n"
    "check_for_update_on_startup = false\n"
    "cli_auth_credentials_store = '$store'\n"
    "${OPENAI_BASE_URL:+openai_base_url = '$OPENAI_BASE_URL'}\n"
    "analytics.enabled = false\n"
    "features.plugins = false\n"
    "features.shell_snapshot = false\n"
    "END\n"
    "mv \"$CODEX_HOME/config.$$\" \"$CODEX_HOME/config.toml\"\n"
    "if [ -n \"$MOORAGE_PROFILE\" ]; then\n"
    "  cat \"$CODEX_HOME/config.toml\" \"$MOORAGE_PROFILE/profile.toml\" \\\n"
    "    >\"$MOORAGE_PROFILE/config.toml\"\n"
    "  mkdir -p \"$CODEX_HOME/sessions\"; inherit \"$CODEX_HOME\" \"$MOORAGE_PROFILE\"\n"
    "  export CODEX_SQLITE_HOME=\"$CODEX_HOME\" CODEX_HOME=\"$MOORAGE_PROFILE\"\n"
    "fi\n" MR_IF_TERMINAL
    "start \"${program%-acp}\"\n"
    "export NO_BROWSER=1 DEFAULT_AUTH_REQUEST='{\"methodId\":\"api-key\"}'\n"
    "start \"$program\"\n";

/*
 * The lock file stops it installing its plug-in kit. Its own provider, which needs no key, would
 * send code where the user did not ask. With only Google's key it would choose an image model.
 */
static const char opencode_launch[] =
    "mkdir -p ~/.config/opencode/node_modules\n"
    "lock=~/.config/opencode/package-lock.json\n"
    "[ -s \"$lock\" ] ||\n"
    "  echo '{\"packages\":{\"\":{\"dependencies\":{\"@opencode-ai/plugin\":\"*\"}}}}' >\"$lock\"\n"
    "export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1\n"
    "export OPENCODE_DISABLE_LSP_DOWNLOAD=1\n"
    "[ -z \"$GEMINI_API_KEY\" ] || export GOOGLE_GENERATIVE_AI_API_KEY=\"$GEMINI_API_KEY\"\n"
    "[ -z \"$ANTHROPIC_BASE_URL\" ] || export ANTHROPIC_BASE_URL=\"${ANTHROPIC_BASE_URL%/v1}/v1\"\n"
    "google=\n"
    "[ -z \"$GOOGLE_GEMINI_BASE_URL\" ] || google='\"provider\":{\"google\":{\"options\":\n"
    "  {\"baseURL\":\"{env:GOOGLE_GEMINI_BASE_URL}/v1beta\"}}},'\n"
    "[ -n \"$ANTHROPIC_API_KEY$OPENAI_API_KEY\" ] ||\n"
    "  google=$google'\"model\":\"google/gemini-3.1-pro-preview\",'\n"
    "denied=\n"
    "if [ -n \"$MOORAGE_PROFILE\" ]; then\n"
    "  export OPENCODE_CONFIG_DIR=\"$MOORAGE_PROFILE\"; denied=$(cat \"$MOORAGE_PROFILE/denied\")\n"
    "  mkdir -p \"$MOORAGE_PROFILE/node_modules\"; cp \"$lock\" \"$MOORAGE_PROFILE\"\n"
    "fi\n"
    "export OPENCODE_CONFIG_CONTENT=\"{$google\"'\"share\":\"disabled\",\n"
    "  \"disabled_providers\":[\"opencode\"],\n"
    "  \"permission\":{\"*\":\"allow\",\"question\":\"deny\"'\"$denied\"'},\n"
    "  \"default_agent\":\"ask\",\"agent\":{\"allow\":{\"mode\":\"primary\"},\n"
    "  \"ask\":{\"mode\":\"primary\",\"permission\":\n"
    "  "
    "{\"bash\":\"ask\",\"edit\":\"ask\",\"webfetch\":\"ask\",\"task\":\"ask\"'\"$denied\"'}}}}'"
    "\n" MR_IF_TERMINAL
    "start \"$program\"\n"
    "start \"$program\" acp\n";

static const char gemini_launch[] = INHERIT_FUNCTION
    "mkdir -p ~/.gemini\n"
    "base='\"security\":{\"auth\":{\"selectedType\":\"gemini-api-key\"},\n"
    "  \"folderTrust\":{\"enabled\":false}},\"privacy\":{\"usageStatisticsEnabled\":false},\n"
    "  \"general\":{\"enableAutoUpdate\":false,\"enableAutoUpdateNotification\":false}'\n"
    "[ -s ~/.gemini/settings.json ] || echo \"{$base}\" >~/.gemini/settings.json\n"
    "export GEMINI_CLI_NO_RELAUNCH=true\n"
    "if [ -n \"$MOORAGE_PROFILE\" ]; then\n"
    "  export GEMINI_CLI_HOME=\"$MOORAGE_PROFILE\"; own=$MOORAGE_PROFILE/.gemini\n"
    "  mkdir -p ~/.gemini/tmp \"$own\"\n"
    "  printf '{%s,%s}' \"$base\" \"$(cat \"$MOORAGE_PROFILE/settings\")\" "
    ">\"$own/settings.json\"\n"
    "  inherit ~/.gemini \"$own\"\n"
    "  system=$MOORAGE_PROFILE/system.md; [ ! -f \"$system\" ] || export "
    "GEMINI_SYSTEM_MD=\"$system\"\n"
    "fi\n" MR_IF_TERMINAL
    "start \"$program\"\n"
    "start \"$program\" --acp\n";

/* The baseline build runs on processors without AVX2 too. */
#ifdef __aarch64__
#define OPENCODE_BUILD "opencode-linux-arm64"
#else
#define OPENCODE_BUILD "opencode-linux-x64-baseline"
#endif

enum { LOGIN_FILE_MAX = 64 << 10 };

static int add_codex_login(mr_list *secrets)
{
    const char *folder = mr_getenv("CODEX_HOME"), *home = mr_getenv("HOME");
    const char *path = folder ? mr_format("%s/auth.json", folder)
                              : mr_format("%s/.codex/auth.json", home ? home : "~");
    mr_bytes text;
    const mr_json *login = NULL;
    if (mr_read_file(path, LOGIN_FILE_MAX, &text) || mr_json_parse(text, &login))
        return mr_fail(MOOR_DENIED, "%s has no login for codex that can be read; run `codex login`",
                       path);
    mr_list_add(secrets, mr_format("MOORAGE_LOGIN=%s", text.data));

    /* Each token is a secret of its own, so that it is masked when it appears alone. */
    MR_EACH (const char, name, MOOR_LIST("id_token", "access_token", "refresh_token")) {
        const char *token = mr_json_string(mr_json_get(mr_json_get(login, "tokens"), name));
        if (token)
            mr_list_add(secrets, mr_format("MOORAGE_%s=%s", name, token));
    }
    return 0;
}

const mr_agent mr_agents[] = {
    {
        .name = "claude",
        .package = "@agentclientprotocol/claude-agent-acp",
        .version = "0.101.0",
        .program = ".bin/claude-agent-acp",
        .launch = claude_launch,
        .key_names = MOOR_LIST("ANTHROPIC_API_KEY"),
        .settings = MOOR_LIST("ANTHROPIC_BASE_URL"),
        .hosts = MOOR_LIST("api.anthropic.com"),
        .ask_mode = "default",
        .allow_mode = "bypassPermissions",
    },
    {
        .name = "codex",
        .package = "@agentclientprotocol/codex-acp",
        .version = "2.13.0",
        .program = ".bin/codex-acp",
        .launch = codex_launch,
        .key_names = MOOR_LIST("CODEX_API_KEY", "OPENAI_API_KEY"),
        .settings = MOOR_LIST("OPENAI_BASE_URL"),
        .hosts = MOOR_LIST("api.openai.com", "chatgpt.com", "auth.openai.com"),
        .ask_mode = "read-only",
        .allow_mode = "agent-full-access",
        .add_login = add_codex_login,
    },
    {
        .name = "opencode",
        .package = "opencode-ai",
        .version = "1.19.5",
        .program = OPENCODE_BUILD "/bin/opencode",
        .launch = opencode_launch,
        .key_names = MOOR_LIST("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"),
        .settings = MOOR_LIST("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
        .hosts =
            MOOR_LIST("api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"),
        .ask_mode = "ask",
        .allow_mode = "allow",
    },
    {
        .name = "gemini",
        .package = "@google/gemini-cli",
        .version = "0.72.0",
        .program = ".bin/gemini",
        .launch = gemini_launch,
        .key_names = MOOR_LIST("GEMINI_API_KEY"),
        .settings = MOOR_LIST("GOOGLE_GEMINI_BASE_URL"),
        .hosts = MOOR_LIST("generativelanguage.googleapis.com"),
        .ask_mode = "default",
        .allow_mode = "yolo",
    },
    {0},
};

int mr_agent_find(const char *name, const mr_agent **out)
{
    mr_list *names = mr_list_new();
    for (*out = mr_agents; (*out)->name; (*out)++) {
        if (mr_equal((*out)->name, name))
            return 0;
        mr_list_add(names, (*out)->name);
    }
    return mr_fail(MOOR_INVALID, "there is no agent named \"%s\"; the agents are %s", name,
                   mr_join(mr_items(names), ", "));
}
