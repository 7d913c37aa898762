/* What a catalogued agent needs before it starts in a sandbox. */
#include "session/agents/catalogue.h"
#include "session/agents/model_access.h"

int mr_agent_prepare(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                     const moor_session_options *options, mr_launch *out)
{
    const char *shared = sandbox->box.provider->agents_folder, *installed = "", *program;
    mr_progress progress = {options->on_progress, options->payload};
    MR_TRY(mr_agent_variables(sandbox, agent, options, out));
    MR_TRY(mr_agent_reach_model(sandbox, agent, session, options, out));
    if (shared) {
        MR_TRY(mr_agent_install(sandbox->client, agent, &progress));
        installed = mr_format("%s/%s", shared, mr_agent_folder(agent));
        program = mr_format("%s/node_modules/%s", installed, agent->program);
    } else {
        MR_TRY(mr_agent_install_inside(sandbox, agent, out->env, &progress, &program));
    }
    out->command = mr_format("installed=%s program=%s\n%s", mr_shell_quote(installed),
                             mr_shell_quote(program), agent->launch);
    return 0;
}
