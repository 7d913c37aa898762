/* The names that stand for a sandbox: its id, a session's id, or the start of its id. */
#include "sandbox/fork.h"
#include "sandbox/identity.h"
#include "sandbox/lifecycle.h"
#include "session/session.h"

enum { MOST_MATCHES_SHOWN = 4 };

typedef struct {
    mr_arena **scope;
    const char *prefix;
    mr_list *ids;
} prefix_search;

static int match_prefix(const moor_record *record, void *arg)
{
    const prefix_search *search = arg;
    const char *slash = strchr(record->id, '/');
    if (!mr_after(slash && !strchr(search->prefix, '/') ? slash + 1 : record->id, search->prefix))
        return 0;
    MR_WITHIN(search->scope);
    mr_list_add(search->ids, mr_strdup(record->id));
    return search->ids->count == MOST_MATCHES_SHOWN ? MR_SCAN_STOP : 0;
}

static int resolve_prefix(mr_client *client, const char *name, const char **id)
{
    const char *slash = strchr(name, '/');
    prefix_search search = {mr_scope_here(), name, mr_list_new()};
    mr_store_scan scan = {mr_sandbox_kind.name, slash ? name : NULL, NULL, match_prefix, &search};
    if (!slash || slash[1]) /* a provider's name alone would stand for whatever it had */
        MR_TRY(mr_store_each(client->store, &scan));
    if (search.ids->count > 1)
        return mr_fail(MOOR_INVALID, "more than one sandbox starts with \"%s\", such as %s", name,
                       mr_join(mr_items(search.ids), ", "));
    if (!search.ids->count && !slash)
        return mr_fail(MOOR_NOT_FOUND, "there is no session or sandbox \"%.200s\"", name);
    *id = search.ids->count ? search.ids->items[0] : name;
    return 0;
}

int mr_sandbox_name_resolve(mr_client *client, const char *name, const char **id, bool *is_session)
{
    moor_record record;
    mr_session_state state = {0};
    if (!*name || !mr_utf8_valid(mr_text(name)))
        return mr_fail(MOOR_INVALID, "\"%.200s\" is not the id of a session or a sandbox", name);
    *id = name;
    MR_TRY(mr_store_get(client->store, mr_sandbox_kind.name, name, &record));
    if (record.version)
        return 0;
    MR_TRY(mr_store_get(client->store, mr_session_kind.name, name, &record));
    if (!record.version)
        return resolve_prefix(client, name, id);
    MR_TRY(mr_record_peek(&mr_session_kind, &record, &state));
    *id = state.sandbox;
    *is_session = true;
    return 0;
}

static int find_named(mr_client *client, const char *name, mr_sandbox **out, bool *has_lost_it)
{
    const char *id = name;
    bool is_session = false;
    MR_TRY(mr_sandbox_name_resolve(client, name, &id, &is_session));
    int code = mr_sandbox_find(client, id, out);
    if (!code && is_session)
        code = mr_sandbox_check_expiry(*out);
    *has_lost_it = code == MOOR_NOT_FOUND && is_session;
    return *has_lost_it ? mr_fail(code, "the sandbox of session \"%s\", %s, is gone", name, id)
                        : code;
}

int mr_client_sandbox(mr_client *client, const char *id, moor_sandbox *out)
{
    mr_sandbox *sandbox = NULL;
    MR_TRY(find_named(client, id, &sandbox, &(bool){false}));
    mr_differences_note(client, &mr_sandbox_kind, sandbox->id, NULL);
    out->id = sandbox->id;
    return 0;
}

int mr_client_create_sandbox(mr_client *client, const moor_sandbox_options *options,
                             moor_sandbox *out)
{
    if (!options->existing)
        return mr_sandbox_create(client, options, NULL, out);
    mr_sandbox *sandbox = NULL;
    bool has_lost_it = false;
    int code = find_named(client, options->existing, &sandbox, &has_lost_it);
    if (has_lost_it && (options->copy || options->from_snapshot))
        return mr_fail(MOOR_CONFLICT,
                       "%s, with the work of its turns; to start afresh, use another session id, "
                       "or remove this one first (`moorage rm`)",
                       mr_strdup(mr_failed()->message));
    MR_TRY(code);
    out->id = sandbox->id;
    return mr_sandbox_reuse(client, sandbox->id, options);
}
