#include "sandbox/origin.h"

static const mr_field origin_fields[] = {
    MR_FIELD(mr_origin, folder, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, include, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_origin, workspace, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type origin_type = MR_RECORD_TYPE(mr_origin, origin_fields);
const mr_record_kind mr_origin_kind = {"origin", &origin_type};

int mr_origin_load(const mr_sandbox *sandbox, mr_origin *out)
{
    int64_t version;
    *out = (mr_origin){0};
    return mr_record_load(sandbox->host->store, &mr_origin_kind, sandbox->id, out, &version);
}

int mr_origin_set_folder(const mr_sandbox *sandbox, const char *folder)
{
    for (;;) {
        MR_SCOPE;
        mr_store *store = sandbox->host->store;
        mr_origin origin = {0};
        int64_t version;
        MR_TRY(mr_record_load(store, &mr_origin_kind, sandbox->id, &origin, &version));
        if (mr_equal(origin.folder, folder))
            return 0;
        origin.folder = folder;
        int code = mr_record_save(store, &mr_origin_kind, sandbox->id, &origin, &version);
        if (code != MOOR_CONFLICT)
            return code;
    }
}
