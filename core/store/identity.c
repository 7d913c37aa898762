#include "store/identity.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "store/driver.h"
#include "store/postgres/postgres.h"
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

typedef struct {
    const char *place;
    int64_t copied;
} place_record;

static const mr_field place_fields[] = {
    MR_FIELD(place_record, place, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(place_record, copied, MR_INT, 0, NULL),
    {0},
};
static const mr_type place_type = MR_RECORD_TYPE(place_record, place_fields);
static const mr_record_kind place_kind = {"store", &place_type};

/* Its time of birth lasts through a rename and a new mount, as its device's number may not. */
static const char *place_of_file(const char *path)
{
    struct statx file;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME | STATX_INO, &file) < 0)
        return NULL;
    if (file.stx_mask & STATX_BTIME)
        return mr_format("%lld.%09u", (long long)file.stx_btime.tv_sec, file.stx_btime.tv_nsec);
    return mr_format("%llu", (unsigned long long)file.stx_ino);
}

int mr_store_check_place(mr_store *store, const char *file, int64_t *copied)
{
    MR_SCOPE;
    const char *place = file ? place_of_file(file) : NULL;
    if (store->sort == MR_STORE_POSTGRES)
        MR_TRY(mr_postgres_place(store->driver->self, &place));
    *copied = 0;
    while (place) {
        place_record record = {0};
        int64_t version;
        MR_TRY(mr_record_load(store, &place_kind, "place", &record, &version));
        *copied = record.copied;
        if (mr_equal(record.place, place))
            break;
        record = (place_record){place, version ? mr_wall_time() : 0};
        int code = mr_record_save(store, &place_kind, "place", &record, &version);
        if (code && code != MOOR_CONFLICT)
            return code;
    }
    return 0;
}
