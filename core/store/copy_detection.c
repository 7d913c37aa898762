#include "store/copy_detection.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "store/driver.h"
#include "store/postgres/pool.h"
#include "store/record.h"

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

/* These last through a failover, and do not depend on the name by which the server is reached. */
static const char place_sql[] =
    "SELECT concat_ws(' ', d.oid, v.tableoid, v.xmin) FROM @.moorage_version v, pg_database d"
    " WHERE d.datname = current_database()";

static int place_of_tables(mr_pg_pool *pool, const char **place)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    mr_pg_slot *slot = NULL;
    mr_pg_rows rows = {0};
    MR_TRY(mr_pg_pool_take(pool, &slot));
    MR_TRY(mr_pg_persist(slot, &(mr_pg_query){place_sql}, &rows));
    MR_WITHIN(results);
    *place = rows.count ? mr_trim(mr_pg_text_at(&rows, 0, 0)) : NULL;
    return 0;
}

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
        MR_TRY(place_of_tables(store->driver->self, &place));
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
