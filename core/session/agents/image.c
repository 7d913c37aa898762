/* A catalogued agent in a sandbox that does not see the host's: the image's own, or one from npm.
 */
#include "session/agents/catalogue.h"

enum { HAS_AGENT = 0, HAS_NODE = 10 };

/* NAME PROGRAM. It prints where the agent is, or else the version of Node. */
static const char survey_script[] =
    "command -v \"$1\" && exit\n"
    "[ ! -e \"$2\" ] || { printf '%s\\n' \"$2\"; exit; }\n"
    "command -v npm >/dev/null && version=$(node --version) || exit 11\n"
    "echo \"$version\"; version=${version#v}\n"
    "[ \"${version%%.*}\" -ge 20 ] && exit 10 || exit 11\n";

/* PACKAGE PROGRAM TARGET. Of hosts that race, the first to make the link wins. */
static const char fetch_script[] =
    "stage=$3.$$; mkdir -p \"$stage\" && cd \"$stage\" || exit\n"
    "npm install --prefix . --cache ./cache " MR_NPM_FLAGS
    " \"$1\" >&2 &&\n"
    "  { [ -e \"node_modules/$2\" ] || ! echo \"npm left out $2\" >&2; } &&\n"
    "  rm -rf cache && ln -sn \"$stage\" \"$3\" 2>/dev/null || rm -rf \"$stage\"\n"
    "[ -e \"$3/node_modules/$2\" ]\n";

int mr_agent_install_inside(const mr_sandbox *sandbox, const mr_agent *agent,
                            const char *const *env, const mr_progress *progress, const char **path)
{
    const char *name = strrchr(agent->program, '/') + 1;
    const char *package = mr_format("%s@%s", agent->package, agent->version);
    const char *target = mr_sandbox_state(sandbox, mr_format("agents/%s", mr_agent_folder(agent)));
    const moor_exec_options options = {.env = env};
    *path = mr_format("%s/node_modules/%s", target, agent->program);

    moor_exec_result result;
    MR_TRY(mr_sandbox_run(sandbox, MOOR_LIST("sh", "-c", survey_script, "sh", name, *path),
                          &options, &result));
    const char *found =
        mr_trim(mr_utf8_prefix(mr_utf8_repair((mr_bytes){result.out, result.out_size}), 4096));
    if (result.exit_code == HAS_AGENT) {
        *path = found;
        return 0;
    }
    if (result.exit_code != HAS_NODE)
        return mr_fail(MOOR_UNSUPPORTED,
                       "%s needs an image with Node 20 or later and npm, or with %s on its PATH "
                       "(`npm install -g %s`); this sandbox has %s%.20s",
                       agent->name, name, package, *found ? "Node " : "neither", found);

    MR_TRY(mr_report(progress, "install",
                     mr_format("Installing %s (%s) in the sandbox", agent->name, package)));
    MR_TRY(mr_sandbox_run(
        sandbox, MOOR_LIST("sh", "-c", fetch_script, "sh", package, agent->program, target),
        &options, &result));
    if (mr_expect_success(&result, "npm"))
        return mr_explain(
            "cannot install %s in the sandbox: let it reach npm's registry, or put "
            "`npm install -g %s` in its image",
            agent->name, package);
    return 0;
}
