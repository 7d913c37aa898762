/* A run of the agent: its beginning and its end. */
#include "session/acp/acp.h"
#include "session/profile/denials.h"

void mr_acp_call_setup(mr_step *step, const char *method, const char *params)
{
    mr_run *run = step->state->run;
    run->setup_method = method;
    run->setup_call = mr_step_call(step, NULL, method, params);
}

void mr_acp_start(mr_step *step, const char *run_id)
{
    mr_session_state *state = step->state;
    const char *previous = state->run ? state->run->id : NULL;
    state->run = MR_NEW(mr_run);
    state->run->previous = previous;
    state->run->id = run_id;
    state->run->phase = MR_STARTING;
    state->run->switched_off = mr_rules_switched_off(state);

    /* An agent that is meant to finish unattended must not be offered someone to ask. */
    bool may_ask = state->questions || state->permissions == MOOR_PERMISSIONS_ASK;
    mr_acp_call_setup(
        step, "initialize",
        mr_json_format("{'protocolVersion':1,'clientInfo':{'name':'moorage',"
                       "'version':%s},'clientCapabilities':%j}",
                       MOOR_VERSION,
                       may_ask ? mr_json_format("{'elicitation':{'form':{}}}") : "{}"));
}

void mr_acp_stop(mr_step *step, int code, const char *why)
{
    mr_run *run = step->state->run;
    if (run->phase == MR_STOPPED)
        return;
    run->phase = MR_STOPPED;
    run->error = mr_step_error(step, code, why);
    run->requests = NULL;
    run->setup_call = 0;
    mr_step_log(step, MOOR_SOURCE_SYSTEM, mr_step_turn(step),
                mr_text(mr_json_format("{'type':'agent_stopped','error':%j}",
                                       mr_encode_text(&mr_error_type, run->error))));
    while (mr_length(step->state->turns))
        mr_acp_fail_turn(step, step->state->turns[0], run->error);
}
