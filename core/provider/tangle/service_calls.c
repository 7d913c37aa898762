/* From a name and arguments to a request, by the table in routes.c. */
#include "provider/tangle/service_calls.h"

#include "provider/tangle/json_object.h"

enum { JOB_PAUSE_MS = 500 };

typedef struct {
    const mr_json *arguments;
    mr_members unused;
    mr_buf *path;
} request_draft;

static bool needs_sandbox(const mr_tangle_route *route)
{
    return route->level != MR_TANGLE_ACCOUNT || route->defaults || route->translate;
}

/* The next {name} in a route, or NULL. `*rest` is left after it. */
static const char *next_placeholder(const char **rest)
{
    const char *open = strchr(*rest, '{');
    if (!open)
        return NULL;
    size_t size = strcspn(open + 1, "}");
    *rest = open + size + 2;
    return mr_memdup(open + 1, size);
}

static int list_tangle_calls(moor_provider_call_info_callback each, void *payload)
{
    for (const mr_tangle_route *route = mr_tangle_routes; route->name; route++) {
        MR_SCOPE;
        mr_list *required = mr_list_new();
        for (const char *rest = route->route, *name; (name = next_placeholder(&rest));)
            mr_list_add(required, name + (*name == '/'));
        moor_provider_call_info info = {.name = route->name,
                                        .summary = route->summary,
                                        .required = mr_items(required),
                                        .needs_sandbox = needs_sandbox(route),
                                        .streams = route->answer >= MR_TANGLE_EVENTS};
        MR_TRY(each(&info, payload));
    }
    return 0;
}

/* As it is written in a path, a query or a header. A list has commas. */
static const char *argument_text(const mr_json *value)
{
    if (!mr_json_is(value, MR_JSON_ARRAY))
        return mr_json_string(value) ? mr_json_string(value) : mr_json_text(value);
    mr_list *items = mr_list_new();
    MR_JSON_EACH (item, value)
        mr_list_add(items, argument_text(item));
    return mr_join(mr_items(items), ",");
}

static const char *take_argument(request_draft *draft, const char *name)
{
    const mr_json *value = mr_json_get(draft->arguments, name);
    mr_members_set(draft->unused, name, NULL);
    return argument_text(value);
}

/* A segment that is empty or all dots would lead to another route. */
static int add_segment(request_draft *draft, const char *name, const char *segment)
{
    if (mr_contains(MOOR_LIST("", ".", ".."), segment))
        return mr_fail(MOOR_INVALID, "arguments: %s cannot be empty, . or .., or have such a part",
                       name);
    mr_buf_puts(draft->path, mr_url_escape(segment));
    return 0;
}

static int fill_placeholder(request_draft *draft, const char *placeholder)
{
    const char *name = placeholder + (*placeholder == '/'), *value = take_argument(draft, name);
    if (!value)
        return mr_fail(MOOR_INVALID, "arguments: %s is missing", name);
    if (name == placeholder)
        return add_segment(draft, name, value);
    if (*value != '/')
        return mr_fail(MOOR_INVALID, "arguments: %s must be an absolute path", name);
    MR_EACH (const char, segment, mr_items(mr_split(mr_text(value + 1), '/'))) {
        mr_buf_puts(draft->path, "/");
        MR_TRY(add_segment(draft, name, segment));
    }
    mr_buf_puts(draft->path, value[1] ? "" : "/");
    return 0;
}

static int fill_path(request_draft *draft, const char *template)
{
    for (;;) {
        mr_buf_add(draft->path, template, strcspn(template, "{"));
        const char *placeholder = next_placeholder(&template);
        if (!placeholder)
            return 0;
        MR_TRY(fill_placeholder(draft, placeholder));
    }
}

static void move_rest_to_query(request_draft *draft)
{
    char separator = strchr(draft->path->data, '?') ? '&' : '?';
    MR_JSON_EACH (member, draft->arguments) {
        if (!mr_members_get(draft->unused, member->key.data))
            continue;
        mr_buf_printf(draft->path, "%c%s=%s", separator, mr_url_escape(member->key.data),
                      mr_url_escape(argument_text(member)));
        separator = '&';
    }
    draft->unused = mr_members_new();
}

static int gather_arguments(const mr_box *box, const mr_tangle_route *route, const mr_json *given,
                            request_draft *draft)
{
    const mr_json *defaults = NULL;
    const char *json = NULL;
    if (route->translate) {
        MR_TRY(route->translate(box, given, &json));
        MR_TRY(mr_json_parse(mr_text(json), &given));
    }
    if (route->defaults)
        MR_TRY(
            mr_json_parse(mr_text(mr_json_format(route->defaults, mr_tangle_id(box))), &defaults));
    mr_members_copy(draft->unused, defaults, NULL);
    mr_members_copy(draft->unused, given, NULL);
    json = mr_members_text(draft->unused);
    return mr_json_parse(mr_text(json ? json : "{}"), &draft->arguments);
}

static int draft_request(const mr_box *box, const mr_tangle_route *route, const mr_json *given,
                         mr_service_request *request)
{
    request_draft draft = {.unused = mr_members_new(), .path = mr_buf_new()};
    MR_TRY(gather_arguments(box, route, given, &draft));
    size_t method_size = strcspn(route->route, " ");
    char *template = mr_trim(mr_text(route->route + method_size));
    char last = route->route[strlen(route->route) - 1];
    if (last == '?' || last == '!')
        template[strlen(template) - 1] = '\0';
    MR_TRY(fill_path(&draft, template));

    mr_list *headers = mr_list_new();
    MR_EACH (const char, entry, route->headers) {
        const char *value = take_argument(&draft, mr_map_name(entry));
        if (value)
            mr_list_add(headers, mr_format("%s: %s", strchr(entry, '=') + 1, value));
    }
    if (route->answer == MR_TANGLE_DISPATCH)
        mr_list_add(headers, "x-agent-detach: true");
    const char *method = mr_memdup(route->route, method_size);
    if (last == '?' || (last != '!' && mr_contains(MOOR_LIST("GET", "DELETE"), method)))
        move_rest_to_query(&draft);
    *request = (mr_service_request){method,
                                    draft.path->data,
                                    mr_members_text(draft.unused),
                                    .headers = mr_items(headers),
                                    .repeatable = mr_equal(method, "GET"),
                                    .work_ms = route->answer ? MR_TANGLE_SLOW_MS : 0};
    return 0;
}

/* A restore that takes long is accepted as a job. */
static int await_job(const mr_box *box, const char *id, const mr_json **job)
{
    mr_service_request request = {.path = mr_format("/snapshots/jobs/%s", mr_url_escape(id))};
    for (int64_t due = mr_now() + MR_TANGLE_SLOW_MS; mr_now() < due;) {
        mr_arena **outer = mr_scope_here();
        MR_SCOPE;
        MR_TRY(mr_tangle_call(box, MR_TANGLE_SANDBOX, &request, job));
        const char *status = mr_json_string(mr_json_get(*job, "status"));
        const char *error = mr_json_string(mr_json_at(*job, "result.error"));
        if (mr_equal(status, "failed") ||
            mr_json_is(mr_json_at(*job, "result.success"), MR_JSON_FALSE))
            return mr_fail(MOOR_UNAVAILABLE, "Tangle's job %s failed: %s", id,
                           error ? error : "it gave no reason");
        if (mr_equal(status, "completed")) {
            mr_arena_adopt(outer, mr_scope_keep());
            return 0;
        }
        MR_TRY(mr_sleep(JOB_PAUSE_MS));
    }
    return mr_fail(MOOR_UNAVAILABLE, "Tangle's job %s did not end within %d s", id,
                   MR_TANGLE_SLOW_MS / 1000);
}

static int fetch_reply(const mr_box *box, const mr_tangle_route *route,
                       const mr_service_request *request, const char **reply)
{
    const mr_json *json = NULL;
    MR_TRY(mr_tangle_call(box, route->level, request, &json));
    const char *job = mr_json_string(mr_json_get(json, "jobId"));
    if (job && mr_after(route->name, "snapshots."))
        MR_TRY(await_job(box, job, &json));
    if (route->member && !(json = mr_json_at(json, route->member)))
        return mr_fail(MOOR_NOT_FOUND, "%s: Tangle has none for this sandbox", route->name);
    *reply = json ? mr_json_text(json) : "{}";
    return 0;
}

static int make_tangle_call(const mr_box *box, const mr_named_call *call, const char **reply)
{
    const mr_tangle_route *route = mr_tangle_routes;
    while (route->name && !mr_equal(route->name, call->name))
        route++;
    if (!route->name)
        return mr_fail(MOOR_INVALID,
                       "name: tangle has no call \"%.100s\"; `moorage calls tangle` lists them",
                       call->name);
    if (needs_sandbox(route) && !box->layout)
        return mr_fail(MOOR_INVALID, "name: %s is a call on a sandbox", route->name);
    mr_service_request request = {0};
    MR_TRY(draft_request(box, route, call->arguments, &request));
    if (route->answer >= MR_TANGLE_EVENTS)
        return mr_tangle_follow(box, route, &request, call, reply);
    return fetch_reply(box, route, &request, reply);
}

const mr_call_methods mr_tangle_calls = {list_tangle_calls, make_tangle_call};
