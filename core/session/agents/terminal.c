/* An agent's own terminal interface, beside its session. */
#include "session/agents/agents.h"
#include "session/session.h"

/* The agent is started first, since that is what writes its profile. */
int mr_session_open_terminal(mr_session *session, const moor_terminal_size *size, moor_process *out)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_session_need_agent(session));
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    if (!strstr(state->command, MR_IF_TERMINAL))
        return mr_fail(MOOR_UNSUPPORTED,
                       "the agent of session \"%s\" has no terminal interface; register it with a "
                       "terminal_command",
                       session->id);
    MR_TRY(mr_sandbox_load(session->client, state->sandbox, &sandbox));

    const char *secrets = mr_secrets_path(sandbox, mr_session_secrets_file(session->id));
    mr_script start = {.text = mr_sh_session_agent,
                       MOOR_LIST(secrets, state->command, "terminal", state->profile_folder)};
    moor_spawn_options options = {.cwd = state->cwd, .env = state->env, .terminal = size};
    return mr_sandbox_spawn_process(sandbox, mr_script_argv(&start), &options, out);
}
