#include "store/record.h"

#include "base/versioned_json.h"

static int explain_record(const mr_record_kind *kind, const moor_record *record, int code)
{
    if (!code || code == MOOR_NO_MEMORY)
        return code;
    mr_failed()->code = MOOR_STORE;
    return mr_explain("the store's record of %s \"%s\"%s", kind->name, record->id,
                      code == MOOR_UNSUPPORTED ? "" : " is damaged, or from a newer Moorage");
}

int mr_record_decode(const mr_record_kind *kind, const moor_record *record, void *value)
{
    return explain_record(kind, record, mr_decode_stored(kind->type, record->data, value));
}

int mr_record_peek(const mr_record_kind *kind, const moor_record *record, void *value)
{
    return explain_record(kind, record, mr_peek_stored(kind->type, record->data, value));
}

int mr_record_load(mr_store *store, const mr_record_kind *kind, const char *id, void *value,
                   int64_t *version)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE; /* the text and its tree are far larger than the value, which a session may keep */
    moor_record record;
    MR_TRY(mr_store_get(store, kind->name, id, &record));
    *version = record.version;
    if (!record.version)
        return 0;
    void *decoded = mr_alloc(kind->type->size);
    MR_TRY(mr_record_decode(kind, &record, decoded));
    MR_WITHIN(result_scope);
    mr_copy_into(kind->type, value, decoded);
    return 0;
}

moor_record_write *mr_record_write(const mr_record_kind *kind, const char *id, int64_t expected,
                                   const void *value)
{
    moor_record_write *write = MR_NEW(moor_record_write);
    *write = (moor_record_write){.kind = kind->name, .id = id, .expected = expected};
    if (value) {
        /*
         * A first version comes from the clock, so that a host which remembers a deleted record
         * cannot mistake a new one of the same id for it. It fits in a JavaScript number.
         */
        write->version = expected ? expected + 1 : mr_wall_time() * 1000;
        write->data = mr_encode_stored(kind->type, value);
    }
    return write;
}

int mr_record_save(mr_store *store, const mr_record_kind *kind, const char *id, const void *value,
                   int64_t *version)
{
    MR_SCOPE;
    const moor_record_write *writes[] = {mr_record_write(kind, id, *version, value), NULL};
    MR_TRY(mr_store_commit(store, &(moor_commit){.writes = writes}));
    *version = writes[0]->version;
    return 0;
}
