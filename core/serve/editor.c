/* The editor's requests. */
#include "serve/editor.h"

#include "session/acp/acp.h"
#include "session/prompt.h"

enum { REQUEST_CANCELLED = -32800, LONGEST_TITLE = 80, SESSIONS_PER_PAGE = 50 };

static int need_string(const mr_rpc_call *call, const char *name, const char **out)
{
    *out = mr_json_string(mr_json_get(call->params, name));
    return *out ? 0 : mr_fail(MOOR_INVALID, "%s: must be a string", name);
}

/* Null stands for a member that is left out. */
static int check_optional(const mr_rpc_call *call, const char *name, int kind, const char *what)
{
    const mr_json *value = mr_json_get(call->params, name);
    if (value && value->kind != MR_JSON_NULL && (int)value->kind != kind)
        return mr_fail(MOOR_INVALID, "%s: must be %s", name, what);
    return 0;
}

/* Without a final slash. */
static int need_folder(const mr_rpc_call *call, const char **out)
{
    const char *given = mr_json_string(mr_json_get(call->params, "cwd"));
    if (!given || *given != '/')
        return mr_fail(MOOR_INVALID, "cwd: must be an absolute path");
    *out = mr_format("/%s", mr_join(mr_items(mr_split(mr_text(given + 1), '/')), "/"));
    return 0;
}

static int need_view(const mr_rpc_call *call, mr_view **out)
{
    const mr_editor *editor = call->server;
    const char *id = mr_json_string(mr_json_get(call->params, "sessionId"));
    *out = id ? mr_table_get(editor->views, id) : NULL;
    if (*out && (*out)->follower)
        return 0;
    int code = id ? MOOR_NOT_FOUND : MOOR_INVALID;
    mr_fail(code, "sessionId: %s",
            id ? "names no open session; load it first" : "must be a string");
    return code;
}

/* The agent is not known yet, so its prompts are later fitted to what it takes. */
static int greet_editor(mr_rpc_call *call)
{
    mr_editor *editor = call->server;
    MR_TRY(check_optional(call, "protocolVersion", MR_JSON_NUMBER, "a number"));
    editor->takes_forms =
        mr_json_is(mr_json_at(call->params, "clientCapabilities.elicitation.form"), MR_JSON_OBJECT);
    mr_rpc_reply(call,
                 mr_json_format("{'protocolVersion':1,'authMethods':[],'agentInfo':{'name':"
                                "'moorage','title':'Moorage','version':%s},'agentCapabilities':{"
                                "'loadSession':true,'promptCapabilities':{'image':true,"
                                "'embeddedContext':true},'sessionCapabilities':{'list':{},"
                                "'resume':{},'close':{},'delete':{}}}}",
                                MOOR_VERSION));
    return 0;
}

static int close_view(mr_view *view)
{
    while (view->follower) {
        mr_task_cancel(view->follower, MOOR_CANCELLED);
        MR_TRY(mr_signal_wait(&view->changed, MR_NEVER));
    }
    return 0;
}

static void release_view(void *resource)
{
    mr_view *view = resource;
    view->follower = NULL;
    mr_signal_raise(&view->changed);
}

static mr_view *view_of(const mr_rpc_call *call, const char *id)
{
    mr_editor *editor = call->server;
    mr_view *view = mr_table_get(editor->views, id);
    if (view)
        return view;
    MR_WITHIN(editor->scope);
    view = MR_NEW(mr_view);
    *view = (mr_view){editor, call->rpc, mr_strdup(id), .labels = mr_table_new(),
                      .told = mr_table_new()};
    mr_table_set(editor->views, id, view);
    return view;
}

/* The task of the request that opens a session stays on, to follow it. */
static int open_view(mr_rpc_call *call, const char *id, mr_view_start start)
{
    const mr_editor *editor = call->server;
    const char *folder = NULL;
    mr_session *session;
    MR_TRY(need_folder(call, &folder));
    MR_TRY(mr_session_use(editor->client, id, &session));
    const char *own = mr_map_get(session->state->metadata, MR_EDITOR_FOLDER);
    if (own && !mr_equal(own, folder))
        return mr_fail(MOOR_INVALID, "cwd: the session works on another folder, %s", own);
    mr_view *view = view_of(call, id);
    MR_TRY(close_view(view));
    MR_TRY(mr_session_check(session));
    {
        MR_WITHIN(editor->scope);
        view->folder = mr_strdup(folder);
        view->inside = mr_strdup(session->state->cwd);
    }
    mr_defer(release_view, view);
    view->follower = mr_task_current();
    int code = mr_view_follow(view, call, start);
    if (!call->id && !mr_task_check())
        mr_view_notice(view, mr_format("%s. Open the session again.", mr_rpc_failure_text()));
    return code;
}

static int metadata_change(mr_session *session, mr_step *step, void *entries)
{
    MR_TRY(mr_session_check(session));
    MR_EACH (const char, entry, entries)
        step->state->metadata =
            mr_map_with(step->state->metadata, mr_map_name(entry), strchr(entry, '=') + 1);
    step->changed = true;
    return 0;
}

static int new_editor_session(mr_rpc_call *call)
{
    mr_editor *editor = call->server;
    moor_session_order order = {.struct_size = sizeof order};
    moor_session_place place = {0};
    MR_TRY(need_folder(call, &order.folder));
    MR_TRY(check_optional(call, "mcpServers", MR_JSON_ARRAY, "a list"));
    if (!editor->maker)
        return mr_fail(MOOR_UNSUPPORTED, "this program only takes up sessions that exist");
    {
        MR_WITHIN(editor->scope);
        order.id = mr_random_id();
        mr_list_add(editor->made, order.id);
    }
    int code = editor->maker->make(editor->maker->self, &order, &place);
    if (code == MOOR_DENIED)
        mr_rpc_refuse(call, MR_AUTH_REQUIRED, mr_rpc_failure_text(), NULL);
    MR_TRY(code);

    mr_session *session;
    const char *entries[] = {mr_format(MR_EDITOR_FOLDER "=%s", order.folder),
                             place.copied ? MR_EDITOR_COPIED "=yes" : NULL, NULL};
    MR_TRY(mr_session_use(editor->client, order.id, &session));
    MR_TRY(mr_session_change(session, metadata_change, (void *)entries));
    return open_view(call, order.id, MR_VIEW_NEW);
}

static int load_editor_session(mr_rpc_call *call)
{
    const char *id;
    MR_TRY(need_string(call, "sessionId", &id));
    return open_view(call, id,
                     mr_equal(call->method, "session/load") ? MR_VIEW_LOAD : MR_VIEW_RESUME);
}

typedef struct {
    const char *folder;  /* or NULL for any */
    mr_buf *json, *last; /* the id of the last that it has */
    int count;
    bool has_more;
} editor_listing;

static int list_editor_session(const moor_session_info *info, void *arg)
{
    editor_listing *listing = arg;
    const char *folder = mr_map_get(info->metadata, MR_EDITOR_FOLDER);
    if (!folder || !info->turn || (listing->folder && !mr_equal(folder, listing->folder)))
        return 0;
    listing->has_more = listing->count++ == SESSIONS_PER_PAGE;
    if (listing->has_more)
        return MR_SCAN_STOP;
    mr_buf_puts(listing->json, mr_json_format("%j{'sessionId':%s,'cwd':%s,'title':%s}",
                                              listing->json->size ? "," : "", info->id, folder,
                                              mr_map_get(info->metadata, MR_EDITOR_TITLE)));
    mr_buf_set(listing->last, mr_text(info->id));
    return 0;
}

static int list_editor_sessions(mr_rpc_call *call)
{
    const mr_editor *editor = call->server;
    editor_listing listing = {NULL, mr_buf_new(), mr_buf_new()};
    MR_TRY(check_optional(call, "cwd", MR_JSON_STRING, "an absolute path"));
    MR_TRY(check_optional(call, "cursor", MR_JSON_STRING, "a string"));
    if (mr_json_string(mr_json_get(call->params, "cwd")))
        MR_TRY(need_folder(call, &listing.folder));
    moor_sessions_options page = {.after = mr_json_string(mr_json_get(call->params, "cursor"))};
    MR_TRY(mr_client_sessions(editor->client, &page, list_editor_session, &listing));
    const char *next =
        listing.has_more ? mr_json_format(",'nextCursor':%s", listing.last->data) : "";
    mr_rpc_reply(call, mr_json_format("{'sessions':[%j]%j}", listing.json->data, next));
    return 0;
}

/* An agent that takes no embedded files gets their text. */
static mr_prompt fit_prompt(const mr_json *blocks, const mr_run *run)
{
    mr_prompt prompt = {0};
    mr_list *fitted = mr_list_new();
    MR_JSON_EACH (block, blocks) {
        const char *type = mr_json_string(mr_json_get(block, "type"));
        const char *uri = mr_json_string(mr_json_at(block, "resource.uri"));
        const char *text = mr_json_string(mr_json_at(block, "resource.text"));
        if (uri && text && !run->takes_files) {
            mr_list_add(fitted, mr_json_format("{'type':'text','text':%s}",
                                               mr_format("%s:\n%s\n", uri, text)));
            continue;
        }
        prompt.has_images |= mr_equal(type, "image");
        prompt.has_files |= mr_equal(type, "resource");
        mr_list_add(fitted, mr_json_text(block));
    }
    prompt.json = mr_json_array(fitted);
    return prompt;
}

/* After its first words. */
static int name_session(mr_session *session, const mr_json *blocks)
{
    const char *text = NULL;
    MR_JSON_EACH (block, blocks)
        text = text ? text : mr_json_string(mr_json_get(block, "text"));
    MR_TRY(mr_mutex_lock(&session->lock));
    if (!text || !session->state || mr_map_get(session->state->metadata, MR_EDITOR_TITLE))
        return 0;
    MR_TRY(mr_session_link(session));
    mr_bytes masked = mr_mask_text(session->link.mask, mr_text(text));
    const char *title = mr_trim(mr_utf8_prefix(masked, LONGEST_TITLE));
    const char *entries[] = {mr_format(MR_EDITOR_TITLE "=%.*s", (int)strcspn(title, "\r\n"), title),
                             NULL};
    return mr_session_update(session, metadata_change, (void *)entries);
}

static int send_editor_prompt(mr_view *view, const mr_json *blocks, const char *turn)
{
    MR_SCOPE;
    mr_session *session;
    MR_TRY(mr_mutex_lock(&view->order));
    MR_TRY(mr_session_use(view->editor->client, view->id, &session));
    MR_TRY(mr_view_sync(view, session, true));
    MR_TRY(mr_session_check(session));
    mr_map_paths(blocks, view->folder, view->inside);
    mr_prompt prompt = fit_prompt(blocks, session->state->run);
    MR_TRY(mr_session_submit(session, &prompt, &(moor_prompt_options){.turn_id = turn}));
    return name_session(session, blocks);
}

static void stop_awaiting(void *resource)
{
    mr_awaited_turn *awaited = resource;
    mr_unlink(&awaited->link);
    mr_signal_raise(&awaited->view->changed);
}

static int cancel_awaited(void *arg)
{
    const mr_awaited_turn *awaited = arg;
    moor_turn turn = {awaited->view->id, awaited->turn};
    return mr_turn_cancel(awaited->view->editor->client, &turn, &(moor_cancel_result){0});
}

/* The follower answers it, once the editor has been told all of the turn. */
static int take_editor_prompt(mr_rpc_call *call)
{
    mr_view *view;
    const mr_json *blocks = mr_json_get(call->params, "prompt");
    MR_TRY(need_view(call, &view));
    if (!mr_json_is(blocks, MR_JSON_ARRAY) || !blocks->first)
        return mr_fail(MOOR_INVALID, "prompt: must be a list of content blocks");
    mr_awaited_turn *awaited = MR_NEW(mr_awaited_turn);
    *awaited = (mr_awaited_turn){.view = view, .turn = mr_random_id(), .call = call};
    mr_defer(stop_awaiting, awaited);
    mr_chain_append(&view->prompts, &awaited->link);

    int code = send_editor_prompt(view, blocks, awaited->turn);
    while (!code && call->id && view->follower)
        code = mr_signal_wait(&view->changed, MR_NEVER);
    if (mr_task_check() == MOOR_CANCELLED)
        mr_clean_up(cancel_awaited, awaited);
    return code || !call->id ? code : mr_fail(MOOR_CLOSED, "the session is no longer open here");
}

static int cancel_editor_turns(mr_rpc_call *call)
{
    mr_view *view;
    MR_TRY(need_view(call, &view));
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&view->order));
    mr_session *session;
    MR_TRY(mr_session_use(view->editor->client, view->id, &session));
    return mr_session_cancel(session, &(moor_cancel_result){0});
}

static int change_editor_setting(mr_rpc_call *call)
{
    mr_view *view;
    mr_session *session;
    bool is_mode = mr_equal(call->method, "session/set_mode");
    const char *name = "mode", *value;
    MR_TRY(need_view(call, &view));
    MR_TRY(is_mode ? 0 : need_string(call, "configId", &name));
    MR_TRY(need_string(call, is_mode ? "modeId" : "value", &value));
    moor_configure_options wanted = {.settings = mr_map_with(NULL, name, value)};
    MR_TRY(mr_session_use(view->editor->client, view->id, &session));
    MR_TRY(mr_session_configure(session, &wanted));
    mr_rpc_reply(call, is_mode ? "{}"
                               : mr_json_format("{'configOptions':%j}",
                                                mr_view_options(view, session->state)));
    return 0;
}

/* ACP has this cancel the work and free the agent. The conversation can still be loaded. */
static int close_editor_session(mr_rpc_call *call)
{
    mr_view *view;
    mr_session *session;
    MR_TRY(need_view(call, &view));
    MR_TRY(cancel_editor_turns(call));
    while (view->prompts.first && view->follower)
        MR_TRY(mr_signal_wait(&view->changed, MR_NEVER));
    MR_TRY(close_view(view));
    MR_TRY(mr_session_use(view->editor->client, view->id, &session));
    MR_TRY(mr_mutex_lock(&session->lock));
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_session_stop_run(session, MOOR_CANCELLED, "the editor closed the session"));
    mr_rpc_reply(call, "{}");
    return 0;
}

static int delete_editor_session(mr_rpc_call *call)
{
    const mr_editor *editor = call->server;
    const char *id;
    MR_TRY(need_string(call, "sessionId", &id));
    mr_view *view = mr_table_get(editor->views, id);
    MR_TRY(view ? close_view(view) : 0);
    int code = mr_session_delete(editor->client, &(moor_session){.id = id});
    MR_TRY(code == MOOR_NOT_FOUND ? 0 : code);
    mr_rpc_reply(call, "{}");
    return 0;
}

static int cancel_editor_request(mr_rpc_call *call)
{
    mr_rpc_cancel(call->rpc, mr_json_get(call->params, "requestId"), REQUEST_CANCELLED);
    return 0;
}

static int handle_editor(mr_rpc_call *call)
{
    static const struct {
        const char *name;
        int (*handle)(mr_rpc_call *call);
        bool is_notification;
    } methods[] = {
        {"initialize", greet_editor},
        {"session/new", new_editor_session},
        {"session/load", load_editor_session},
        {"session/resume", load_editor_session},
        {"session/list", list_editor_sessions},
        {"session/prompt", take_editor_prompt},
        {"session/set_mode", change_editor_setting},
        {"session/set_config_option", change_editor_setting},
        {"session/close", close_editor_session},
        {"session/delete", delete_editor_session},
        {"session/cancel", cancel_editor_turns, true},
        {"$/cancel_request", cancel_editor_request, true},
    };
    if (!call->method)
        return mr_editor_take_answer(call->server, call->message);
    for (size_t i = 0; i < MR_COUNT(methods); i++)
        if (mr_equal(methods[i].name, call->method) && methods[i].is_notification == !call->id)
            return methods[i].handle(call);
    mr_rpc_refuse(call, MR_RPC_NO_METHOD, "Method not found", NULL);
    return 0;
}

/* Editors open a session whenever a panel is shown, and each has an agent running. */
static int delete_unused_sessions(void *arg)
{
    const mr_editor *editor = arg;
    MR_EACH (const char, id, mr_items(editor->made)) {
        MR_SCOPE;
        mr_session *session;
        if (!mr_session_use(editor->client, id, &session) && !session->state->last_turn &&
            !mr_length(session->state->turns))
            mr_session_delete(editor->client, &(moor_session){.id = id});
    }
    return 0;
}

int mr_client_serve_acp(mr_client *client, int64_t input_fd, int64_t output_fd,
                        const moor_serve_acp_options *options)
{
    mr_editor editor = {client, mr_scope_here(), options->maker, .views = mr_table_new(),
                        .made = mr_list_new()};
    int code = mr_rpc_serve(input_fd, output_fd, handle_editor, &editor);
    mr_clean_up(delete_unused_sessions, &editor);
    return code;
}
