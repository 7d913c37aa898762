/* Running a host tool's function, once for each call however many hosts have it. */
#include "session/tools/tools.h"
#include "store/lease.h"

typedef struct {
    mr_arena *arena;
    mr_client *client;
    const mr_host_tool *tool;
    moor_tool_request request;
} tool_job;

/* The arguments stay NULL if another host has finished the call meanwhile. */
static int load_arguments(mr_session *session, tool_job *job, const mr_json **arguments)
{
    mr_arena **outer = mr_scope_here();
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    MR_TRY(mr_session_reload(session));
    const mr_open_call *call =
        session->state ? mr_find_call(session->state, job->request.id) : NULL;
    if (!call)
        return 0;
    MR_WITHIN(outer);
    const mr_json *event;
    MR_TRY(mr_session_read_event(session, call->seq, &event));
    *arguments = mr_json_get(event, "arguments");
    return 0;
}

static int invoke_tool(tool_job *job, const mr_json *arguments, moor_tool_result *result)
{
    const mr_json *schema;
    MR_TRY(mr_json_parse(mr_text(job->tool->spec->schema), &schema));
    MR_JSON_EACH (name, mr_json_get(schema, "required"))
        if (mr_json_string(name) && !mr_json_get(arguments, mr_json_string(name)))
            return mr_fail(MOOR_INVALID, "the argument \"%s\" is missing", mr_json_string(name));

    const moor_tool *methods = job->tool->methods;
    job->request.arguments = mr_json_text(arguments);
    MR_TRY(methods->call(methods->self, &job->request, result));
    if (mr_text(result->text).size > MR_TOOL_MESSAGE_MAX)
        return mr_fail(MOOR_LIMIT, "the tool ran, but its result is larger than %d MiB",
                       MR_TOOL_MESSAGE_MAX >> 20);
    return 0;
}

static int run_tool_job(void *arg)
{
    tool_job *job = arg;
    mr_session *session;
    const mr_json *arguments = NULL;
    MR_TRY(mr_session_use(job->client, job->request.session, &session));
    MR_TRY(mr_lease_hold(job->client->store, mr_format("tool/%s", job->request.id)));
    MR_TRY(load_arguments(session, job, &arguments));
    if (!arguments)
        return 0;

    moor_tool_result result = {0};
    int code = invoke_tool(job, arguments, &result);
    const char *text = code ? mr_strdup(mr_failed()->message) : result.text;

    /* A client that is closing leaves the call to the next. */
    MR_TRY(code == MOOR_CLOSED ? code : mr_task_check());
    MR_TRY(mr_mutex_lock(&session->lock));
    return mr_tools_finish(session, job->request.id, text ? text : "", code != 0);
}

/* After a failure the call is still open, so the session's task starts it again. */
static void tool_job_ended(void *arg, const mr_failure *failure)
{
    (void)failure;
    tool_job *job = arg;
    mr_table_remove(job->client->tool_jobs, job->request.id);
    mr_arena_free(job->arena);
}

void mr_tools_start(mr_session *session, const mr_open_call *call)
{
    MR_SCOPE;
    mr_client *client = session->client;
    const char *id = mr_call_id(session->state, call->seq);
    const mr_host_tool *tool = mr_table_get(client->tools, call->name);
    if (!tool || mr_table_get(client->tool_jobs, id))
        return;

    tool_job *job = MR_NEW(tool_job);
    *job = (tool_job){.client = client, .tool = tool};
    job->request =
        (moor_tool_request){.id = id, .session = mr_strdup(session->id), .name = tool->spec->name};
    mr_table_set(client->tool_jobs, id, job);
    job->arena = mr_scope_keep();
    if (!mr_task_start(run_tool_job, job, tool_job_ended)) {
        tool_job_ended(job, NULL);
        mr_out_of_memory();
    }
}
