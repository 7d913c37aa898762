#include "store/identity.h"

#include "store/record.h"

typedef struct {
    const char *id;
} identity_record;

static const mr_field identity_fields[] = {
    MR_FIELD(identity_record, id, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type identity_type = MR_RECORD_TYPE(identity_record, identity_fields);
static const mr_record_kind identity_kind = {"store", &identity_type};

int mr_store_identity(mr_store *store, const char **id)
{
    identity_record record;
    int code;
    do {
        int64_t version;
        record = (identity_record){0};
        MR_TRY(mr_record_load(store, &identity_kind, "identity", &record, &version));
        *id = record.id = version ? record.id : mr_random_id();
        code = version ? 0 : mr_record_save(store, &identity_kind, "identity", &record, &version);
    } while (code == MOOR_CONFLICT);
    return code;
}
