#include "session/by_sandbox.h"

#include "sandbox/origin.h"

typedef struct {
    char unused;
} member_record;

static const mr_field member_fields[] = {{0}};
static const mr_type member_type = MR_RECORD_TYPE(member_record, member_fields);
static const mr_record_kind member_kind = {"member", &member_type};

static int plan_member(mr_store *store, const char *sandbox, const char *session,
                       const member_record *value, mr_list *writes)
{
    const char *id = mr_format("%s/%s", sandbox, session);
    moor_record record;
    MR_TRY(mr_store_get(store, member_kind.name, id, &record));
    if (!record.version != !value)
        mr_list_add(writes, mr_record_write(&member_kind, id, record.version, value));
    return 0;
}

int mr_session_reindex(mr_store *store, const char *session, const char *from, const char *to,
                       mr_list *writes)
{
    if (mr_equal(from, to))
        return 0;
    if (from)
        MR_TRY(plan_member(store, from, session, NULL, writes));
    return to ? plan_member(store, to, session, MR_NEW(member_record), writes) : 0;
}

typedef struct {
    mr_store *store;
    const char *sandbox;
    mr_session_visitor visit;
    void *arg;
} member_search;

static int visit_if_member(const moor_record *session, void *arg)
{
    const member_search *search = arg;
    mr_session_state state = {0};
    MR_TRY(mr_record_peek(&mr_session_kind, session, &state));
    return mr_equal(state.sandbox, search->sandbox)
               ? search->visit(session->id, &state, search->arg)
               : 0;
}

static int visit_member(const moor_record *member, void *arg)
{
    const member_search *search = arg;
    const char *id = member->id + strlen(search->sandbox) + 1;
    moor_record session;
    MR_TRY(mr_store_get(search->store, mr_session_kind.name, id, &session));
    return session.version ? visit_if_member(&session, arg) : 0;
}

int mr_sessions_by_sandbox(mr_client *client, const char *sandbox, mr_session_visitor visit,
                           void *arg)
{
    member_search search = {client->store, sandbox, visit, arg};
    mr_store_scan members = {member_kind.name, mr_format("%s/", sandbox), NULL, visit_member,
                             &search};
    mr_store_scan sessions = {mr_session_kind.name, NULL, NULL, visit_if_member, &search};
    mr_origin origin;
    MR_TRY(mr_origin_load(&(mr_sandbox){client, sandbox}, &origin));
    /* The sessions in a sandbox of version 1 may have no such records. */
    return mr_store_each(client->store, origin.is_whole ? &members : &sessions);
}
