#include "sandbox/origin.h"

#include "sandbox/files/paths.h"

static const mr_field origin_fields[] = {
    MR_FIELD(mr_origin, folder, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, commit, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, include, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, workspace, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, is_whole, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, snapshot, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, source, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, taken, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, network, MR_ENUM, MR_OPTIONAL, &mr_network_type),
    MR_FIELD(mr_origin, options, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, allow_hosts, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, key_hosts, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, secrets_version, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, secrets_saved, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, removal, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type origin_type = MR_RECORD_TYPE(mr_origin, origin_fields);
const mr_record_kind mr_origin_kind = {"origin", &origin_type};

/* A record is UTF-8, and a folder's name need not be. */
static int load_origin(const mr_sandbox *sandbox, mr_origin *out, int64_t *version)
{
    *out = (mr_origin){0};
    MR_TRY(mr_record_load(sandbox->client->store, &mr_origin_kind, sandbox->id, out, version));
    out->folder = out->folder ? mr_name_unescape(out->folder) : NULL;
    return 0;
}

moor_record_write *mr_origin_write(const mr_sandbox *sandbox, const mr_origin *origin,
                                   int64_t expected)
{
    mr_origin stored = *origin;
    stored.folder = origin->folder ? mr_name_escape(origin->folder) : NULL;
    return mr_record_write(&mr_origin_kind, sandbox->id, expected, &stored);
}

int mr_origin_load(const mr_sandbox *sandbox, mr_origin *out)
{
    int64_t version;
    return load_origin(sandbox, out, &version);
}

int mr_origin_amend(const mr_sandbox *sandbox, void (*change)(mr_origin *origin, const void *arg),
                    const void *arg)
{
    for (;;) {
        MR_SCOPE;
        mr_origin origin;
        int64_t version;
        MR_TRY(load_origin(sandbox, &origin, &version));
        const char *before = mr_origin_write(sandbox, &origin, version)->data;
        change(&origin, arg);
        const moor_record_write *writes[] = {mr_origin_write(sandbox, &origin, version), NULL};
        if (mr_equal(writes[0]->data, before))
            return 0;
        int code = mr_store_commit(sandbox->client->store, &(moor_commit){.writes = writes});
        if (code != MOOR_CONFLICT)
            return code;
    }
}

static void set_origin_folder(mr_origin *origin, const void *arg)
{
    const mr_origin *wanted = arg;
    if (!mr_equal(origin->folder, wanted->folder))
        origin->commit = wanted->commit;
    origin->folder = wanted->folder;
}

int mr_origin_set_folder(const mr_sandbox *sandbox, const char *folder, const char *commit)
{
    return mr_origin_amend(sandbox, set_origin_folder, &(mr_origin){folder, commit});
}

static void count_renewal(mr_origin *origin, const void *unused)
{
    (void)unused;
    origin->secrets_version++;
}

int mr_origin_renew_agents(const mr_sandbox *sandbox)
{
    return mr_origin_amend(sandbox, count_renewal, NULL);
}
