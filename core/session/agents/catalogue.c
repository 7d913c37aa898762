#include "session/agents/catalogue.h"

#include "base/json.h"
#include "io/fd.h"

enum { LOGIN_FILE_MAX = 64 << 10 };

static int add_codex_login(const char *const **secrets)
{
    const char *folder = mr_getenv("CODEX_HOME"), *home = mr_getenv("HOME");
    const char *path = folder ? mr_format("%s/auth.json", folder)
                              : mr_format("%s/.codex/auth.json", home ? home : "~");
    mr_bytes text;
    const mr_json *login = NULL;
    if (mr_read_file(path, LOGIN_FILE_MAX, &text) || mr_json_parse(text, &login))
        return mr_fail(MOOR_DENIED, "%s has no login for codex that can be read; run `codex login`",
                       path);
    *secrets = mr_with(*secrets, mr_format("MOORAGE_LOGIN=%s", text.data));

    /* Each token is a secret of its own, so that it is masked when it appears alone. */
    MR_EACH (const char, name, MOOR_LIST("id_token", "access_token", "refresh_token")) {
        const char *token = mr_json_string(mr_json_get(mr_json_get(login, "tokens"), name));
        if (token)
            *secrets = mr_with(*secrets, mr_format("MOORAGE_%s=%s", name, token));
    }
    return 0;
}

const mr_agent mr_agents[] = {
    {
        .name = "claude",
        .package = "@agentclientprotocol/claude-agent-acp",
        .version = "0.101.0",
        .program = ".bin/claude-agent-acp",
        .launch = mr_sh_agents_claude,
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
        .launch = mr_sh_agents_codex,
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
        .program = "opencode-linux-x64-baseline/bin/opencode", /* which needs no AVX2 */
        .arm_program = "opencode-linux-arm64/bin/opencode",
        .launch = mr_sh_agents_opencode,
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
        .launch = mr_sh_agents_gemini,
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
