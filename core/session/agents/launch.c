/* What a catalogued agent needs before it starts in a sandbox. */
#include "session/agents/catalogue.h"

/* With the user's variables, which may say where programs and npm's registry are. */
static int run_for_agent(const mr_sandbox *sandbox, const mr_script *script, const char *const *env,
                         const char **line)
{
    moor_exec_result result;
    MR_TRY(
        mr_sandbox_run(sandbox, mr_script_argv(script), &(moor_exec_options){.env = env}, &result));
    *line = mr_trim(mr_utf8_prefix(mr_utf8_repair((mr_bytes){result.out, result.out_size}), 4096));
    return mr_script_outcome(script->what, &result);
}

/* For a sandbox that does not see the host's agents: the image's own, or one from npm. */
static int install_inside(const mr_sandbox *sandbox, const mr_agent *agent, const char *const *env,
                          const mr_progress *progress, const char **path)
{
    const char *package = mr_format("%s@%s", agent->package, agent->version);
    const char *target = mr_sandbox_state(sandbox, mr_format("agents/%s", mr_agent_folder(agent)));
    const char *const *args = MOOR_LIST(package, agent->program, target);
    MR_TRY(run_for_agent(sandbox, &(mr_script){agent->name, mr_sh_agents_find, args}, env, path));
    if (**path)
        return 0;
    MR_TRY(mr_report(progress, "install",
                     mr_format("Installing %s (%s) in the sandbox", agent->name, package)));
    if (run_for_agent(sandbox, &(mr_script){"npm", mr_sh_agents_install_inside, args}, env, path))
        return mr_explain(
            "cannot install %s in the sandbox: let it reach npm's registry, or put "
            "`npm install -g %s` in its image",
            agent->name, package);
    return 0;
}

int mr_agent_prepare(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                     const moor_session_options *options, mr_launch *out)
{
    const char *shared = sandbox->box.provider->agents_folder, *installed = "", *program;
    mr_progress progress = {options->on_progress, options->payload};
    MR_TRY(mr_agent_reach_model(sandbox, agent, session, options, out));
    if (shared) {
        MR_TRY(mr_agent_install(sandbox->client, agent, &progress));
        installed = mr_format("%s/%s", shared, mr_agent_folder(agent));
        program = mr_format("%s/node_modules/%s", installed, agent->program);
    } else {
        MR_TRY(install_inside(sandbox, agent, out->env, &progress, &program));
    }
    out->command = mr_format("installed=%s program=%s\n%s", mr_shell_quote(installed),
                             mr_shell_quote(program), agent->launch);
    return 0;
}
