/* Sandboxes that have expired, were left half-made, or have no record. */
#include "reaper/chore.h"
#include "sandbox/lifecycle.h"
#include "sandbox/origin.h"
#include "sandbox/sites.h"
#include "store/identity.h"
#include "store/lease.h"

enum { SITE_MEMORY_MS = 7 * 24 * 3600 * 1000 };

/* `*why` is NULL if it should stay. */
static int judge_sandbox(const mr_sandbox *sandbox, const char **why)
{
    bool expired = false, has_creator = true;
    if (sandbox->record.status == MOOR_SANDBOX_STATUS_CREATING)
        MR_TRY(
            mr_lease_is_held(sandbox->client->store, mr_creation_lease(sandbox->id), &has_creator));
    else
        MR_TRY(mr_sandbox_has_expired(sandbox, &expired));
    *why = expired        ? "its time to live ran out"
           : !has_creator ? "its creator died before it was set up"
                          : NULL;
    return 0;
}

int mr_reap_sandbox(void *arg)
{
    mr_chore *chore = arg;
    const char *id = chore->record.id, *why = NULL;
    mr_sandbox_record listed = {0};
    MR_TRY(mr_record_peek(&mr_sandbox_kind, &chore->record, &listed));
    mr_table_set(chore->sites_in_use, mr_site_id(mr_memdup(id, strcspn(id, "/")), listed.site),
                 chore->client);
    if (listed.status != MOOR_SANDBOX_STATUS_CREATING && !listed.ttl)
        return 0;

    mr_sandbox *sandbox = NULL;
    MR_TRY(mr_chore_find_sandbox(chore, id, &sandbox));
    if (sandbox)
        MR_TRY(judge_sandbox(sandbox, &why));
    /* Even one that has expired may hold a turn's end, which only one store can be given. */
    if (!why || mr_chore_skips_inherited(chore, sandbox->record.created))
        return 0;
    MR_TRY(mr_chore_claim(chore));
    if (!chore->dry_run) {
        /* Either its creator has just finished, and this fails, or now it never can. */
        MR_TRY(mr_sandbox_save_record(sandbox));
        MR_TRY(mr_sandbox_remove(sandbox));
    }
    mr_chore_report(chore, MOOR_REAP_ACTION_DESTROYED, why);
    return 0;
}

/* A host that knows nothing of origins leaves one behind when it destroys a sandbox. */
int mr_reap_origin(void *arg)
{
    mr_chore *chore = arg;
    moor_record sandbox;
    MR_TRY(mr_store_get(chore->client->store, mr_sandbox_kind.name, chore->record.id, &sandbox));
    if (sandbox.version)
        return 0;
    return mr_chore_prune(chore, &mr_origin_kind, "the origin of a sandbox that is gone");
}

typedef struct {
    mr_arena **scope;
    mr_store *store;
    mr_list *boxes;
} orphan_search;

static const char *id_of_box(const mr_box *box)
{
    return mr_format("%s/%s", box->provider->name, box->id);
}

/* A record is written before its sandbox is made, and deleted after it is destroyed. */
static int note_if_orphan(const mr_box *box, void *arg)
{
    const orphan_search *search = arg;
    MR_SCOPE;
    moor_record record;
    MR_TRY(mr_store_get(search->store, mr_sandbox_kind.name, id_of_box(box), &record));
    if (record.version)
        return 0;
    MR_WITHIN(search->scope);
    mr_box *orphan = MR_NEW(mr_box);
    *orphan = (mr_box){box->provider, mr_strdup(box->id),
                       box->layout ? mr_copy(&mr_sandbox_layout_type, box->layout) : NULL,
                       .site = mr_strdup(box->site)};
    mr_list_add(search->boxes, orphan);
    return 0;
}

static int destroy_orphan(mr_chore *chore, const mr_box *box)
{
    MR_SCOPE;
    mr_store *store = chore->client->store;
    mr_orphan_record orphan = {0};
    int64_t version;
    MR_TRY(mr_record_load(store, &mr_orphan_kind, chore->subject, &orphan, &version));
    if (!version && !chore->force) {
        mr_chore_report(
            chore, MOOR_REAP_ACTION_SKIPPED,
            "it has this store's mark but is unknown to it, so may be a copy's or the original's");
        return 0;
    }
    if (mr_chore_skips_inherited(chore, orphan.created))
        return 0;
    if (!chore->dry_run)
        MR_TRY(box->provider->destroy(box));
    mr_chore_report(chore, MOOR_REAP_ACTION_DESTROYED,
                    "it was made for this store, but has no record");
    if (chore->dry_run || !version)
        return 0;
    int code = mr_record_save(store, &mr_orphan_kind, chore->subject, NULL, &version);
    return code == MOOR_CONFLICT ? 0 : code;
}

int mr_reap_orphan_record(void *arg)
{
    mr_chore *chore = arg;
    mr_orphan_record orphan = {0};
    MR_TRY(mr_record_decode(&mr_orphan_kind, &chore->record, &orphan));
    if (mr_wall_time() < orphan.time + SITE_MEMORY_MS)
        return 0;
    return mr_chore_prune(chore, &mr_orphan_kind,
                          "the note of an orphan that was not found in a week");
}

int mr_reap_site(void *arg)
{
    mr_chore *chore = arg;
    mr_site_record site = {0};
    mr_provider *provider = NULL;
    MR_TRY(mr_record_decode(&mr_site_kind, &chore->record, &site));
    if (mr_find_provider(chore->client, site.provider, &provider) || !provider->list ||
        mr_box_is_elsewhere(&(mr_box){provider, .site = site.site}))
        return 0;

    const char *owner = NULL;
    orphan_search search = {mr_scope_here(), chore->client->store, mr_list_new()};
    bool in_use = mr_table_get(chore->sites_in_use, chore->record.id);
    MR_TRY(mr_chore_claim(chore));
    MR_TRY(mr_store_identity(search.store, &owner));
    if (provider->list(provider, site.site, owner, note_if_orphan, &search))
        mr_chore_report(chore, in_use ? MOOR_REAP_ACTION_FAILED : MOOR_REAP_ACTION_SKIPPED,
                        mr_format("looking for orphans: %s", mr_failed()->message));
    MR_EACH (const mr_box, box, mr_items(search.boxes)) {
        chore->subject = id_of_box(box);
        if (destroy_orphan(chore, box))
            mr_chore_report(chore, MOOR_REAP_ACTION_FAILED, mr_failed()->message);
    }

    if (in_use || search.boxes->count || mr_wall_time() < site.used + SITE_MEMORY_MS)
        return 0;
    return mr_chore_prune(chore, &mr_site_kind, "a site that has not been used for a week");
}
