/* The tools of this client, and running one. */
#include "session/profile/profile.h"
#include "store/lease.h"

static const mr_field tool_spec_fields[] = {
    MR_FIELD(mr_tool_spec, name, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_tool_spec, description, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_tool_spec, schema, MR_JSON, MR_REQUIRED, NULL),
    {0},
};
const mr_type mr_tool_spec_type = MR_RECORD_TYPE(mr_tool_spec, tool_spec_fields);

typedef struct {
    const mr_tool_spec *spec;
    const moor_tool *methods;
} host_tool;

int mr_client_register_tool(mr_client *client, const char *name, const char *description,
                            const moor_tool *tool, const moor_tool_options *options)
{
    const mr_json *schema;
    MR_TRY(mr_check_name(name, "name"));
    MR_TRY(mr_json_parse(mr_text(options->schema ? options->schema : "{\"type\":\"object\"}"),
                         &schema));
    if (!mr_equal(mr_json_string(mr_json_get(schema, "type")), "object"))
        return mr_fail(MOOR_INVALID, "schema: must have \"type\": \"object\"");
    if (mr_table_get(client->tools, name))
        return mr_fail(MOOR_CONFLICT, "there is already a tool named \"%s\"", name);

    mr_tool_spec spec = {name, description, mr_json_text(schema)};
    MR_WITHIN(&client->arena);
    host_tool *added = MR_NEW(host_tool);
    *added = (host_tool){mr_copy(&mr_tool_spec_type, &spec), tool};
    mr_table_set(client->tools, name, added);
    return 0;
}

int mr_tools_describe(const mr_client *client, const char *const *names,
                      const mr_tool_spec *const **out)
{
    mr_list *specs = mr_list_new();
    MR_EACH (const char, name, names) {
        const host_tool *tool = mr_table_get(client->tools, name);
        if (!tool)
            return mr_fail(MOOR_NOT_FOUND, "tools: \"%.100s\" is not registered with this client",
                           name);
        if (!mr_contains(name_at + 1, name))
            mr_list_add(specs, tool->spec);
    }
    *out = mr_items(specs);
    return 0;
}

typedef struct {
    mr_arena *arena;
    mr_client *client;
    const host_tool *tool;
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
    const host_tool *tool = mr_table_get(client->tools, call->name);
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
