#include "sandbox/sites.h"

#include "base/text.h"

enum { SITE_REFRESH_MS = 24 * 3600 * 1000 };

static const mr_field site_record_fields[] = {
    MR_FIELD(mr_site_record, provider, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_site_record, site, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_site_record, used, MR_INT, 0, NULL),
    {0},
};
static const mr_type site_record_type = MR_RECORD_TYPE(mr_site_record, site_record_fields);
const mr_record_kind mr_site_kind = {"site", &site_record_type};

static const mr_field orphan_record_fields[] = {
    MR_FIELD(mr_orphan_record, created, MR_INT, 0, NULL),
    MR_FIELD(mr_orphan_record, time, MR_INT, 0, NULL),
    {0},
};
static const mr_type orphan_record_type = MR_RECORD_TYPE(mr_orphan_record, orphan_record_fields);
const mr_record_kind mr_orphan_kind = {"orphan", &orphan_record_type};

const char *mr_site_id(const char *provider, const char *site)
{
    return mr_format("%s/%.32s", provider, mr_sha256(mr_text(site ? site : "")));
}

int mr_site_remember(mr_store *store, const mr_box *box)
{
    MR_SCOPE;
    const char *id = mr_site_id(box->provider->name, box->site);
    int code;
    do {
        mr_site_record record = {0};
        int64_t version;
        MR_TRY(mr_record_load(store, &mr_site_kind, id, &record, &version));
        if (mr_wall_time() < record.used + SITE_REFRESH_MS)
            return 0;
        record = (mr_site_record){box->provider->name, box->site, mr_wall_time()};
        code = mr_record_save(store, &mr_site_kind, id, &record, &version);
    } while (code == MOOR_CONFLICT);
    return code;
}
