
#include "reaper/chore.h"
#include "sandbox/origin.h"
#include "sandbox/sites.h"
#include "store/identity.h"
#include "store/lease.h"

enum { CHORES_AT_ONCE = 16, CHORE_PATIENCE_MS = 5 * 60 * 1000 };

typedef struct {
    mr_chore model; /* what each chore starts as */
    moor_reaping_callback each;
    void *payload;
    mr_chore chores[CHORES_AT_ONCE]; /* those with a task are under way */
} reaper_pass;

void mr_chore_report(mr_chore *chore, moor_reap_action action, const char *detail)
{
    MR_WITHIN(&chore->arena);
    moor_reaping reaping = {sizeof reaping, action, chore->subject, detail};
    mr_list_add(chore->reports, mr_copy(&mr_reaping_type, &reaping));
}

int mr_chore_claim(const mr_chore *chore)
{
    return chore->dry_run
               ? 0
               : mr_lease_try(chore->client->store, mr_format("reap/%s", chore->subject));
}

bool mr_chore_skips_inherited(mr_chore *chore, int64_t time)
{
    if (time < chore->copied)
        mr_chore_report(
            chore, MOOR_REAP_ACTION_SKIPPED,
            "it is from before this store was copied or moved, so may be the original's");
    return time < chore->copied;
}

int mr_chore_prune(mr_chore *chore, const mr_record_kind *kind, const char *detail)
{
    int64_t version = chore->record.version;
    if (!chore->dry_run)
        MR_TRY(mr_record_save(chore->client->store, kind, chore->record.id, NULL, &version));
    mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED, detail);
    return 0;
}

int mr_chore_find_sandbox(const mr_chore *chore, const char *id, mr_sandbox **out)
{
    int code = mr_sandbox_find(chore->client, id, out);
    if (code == MOOR_NOT_FOUND) {
        *out = NULL;
        return 0;
    }
    bool lacks_provider = code == MOOR_INVALID && (*out)->version;
    if (lacks_provider || (!code && mr_box_is_elsewhere(&(*out)->box)))
        return mr_fail(MOOR_CONFLICT, "sandbox %s is for another host to see to", id);
    return code;
}

static int do_chore(void *arg)
{
    mr_chore *chore = arg;
    mr_deadline(mr_now() + CHORE_PATIENCE_MS);
    int code = mr_scoped(chore->work, chore);
    chore->subject = chore->record.id;
    if (code && code != MOOR_CONFLICT)
        mr_chore_report(chore, MOOR_REAP_ACTION_FAILED, mr_failed()->message);
    return 0;
}

/* The task must end first, since it may add to the arena until it has. */
static void drop_chore(void *arg)
{
    mr_chore *chore = arg;
    if (chore->task) {
        mr_task_cancel(chore->task, MOOR_CANCELLED);
        while (!mr_task_ended(chore->task))
            mr_wait_regardless();
    }
    mr_arena_free(chore->arena);
    *chore = (mr_chore){0};
}

/* Reports come from the caller's own task, one at a time. */
static int finish_chore(const reaper_pass *pass, mr_chore *chore)
{
    if (!chore->task)
        return 0;
    MR_TRY(mr_task_join(chore->task));
    MR_TRY(mr_task_check());
    MR_EACH (const moor_reaping, reaping, mr_items(chore->reports))
        MR_TRY(pass->each(reaping, pass->payload));
    drop_chore(chore);
    return 0;
}

static mr_chore *idle_chore(reaper_pass *pass)
{
    for (mr_chore *chore = pass->chores; chore < pass->chores + CHORES_AT_ONCE; chore++)
        if (!chore->task || mr_task_ended(chore->task))
            return chore;
    return NULL;
}

static int start_chore(const moor_record *record, void *arg)
{
    reaper_pass *pass = arg;
    mr_chore *chore;
    while (!(chore = idle_chore(pass)))
        MR_TRY(mr_wait(MR_NEVER));
    MR_TRY(finish_chore(pass, chore));

    *chore = pass->model;
    MR_WITHIN(&chore->arena);
    mr_copy_into(&mr_record_type, &chore->record, record);
    chore->subject = chore->record.id;
    chore->reports = mr_list_new();
    chore->task = mr_task_fork(do_chore, chore);
    return 0;
}

static int finish_chores(reaper_pass *pass)
{
    for (int i = 0; i < CHORES_AT_ONCE; i++)
        MR_TRY(finish_chore(pass, &pass->chores[i]));
    return 0;
}

int mr_client_reap(mr_client *client, const moor_reap_options *options, moor_reaping_callback each,
                   void *payload)
{
    /* Sandboxes first: they tell which sites are in use, and their end is that of their turns. */
    static const struct {
        const mr_record_kind *kind;
        mr_job work;
    } stages[] = {
        {&mr_sandbox_kind, mr_reap_sandbox}, {&mr_origin_kind, mr_reap_origin},
        {&mr_site_kind, mr_reap_site},       {&mr_session_kind, mr_reap_session},
        {&mr_sandbox_kind, mr_reap_runs},    {&mr_orphan_kind, mr_reap_orphan_record},
        {&mr_lease_kind, mr_reap_lease},
    };
    MR_SCOPE;
    reaper_pass *pass = MR_NEW(reaper_pass);
    *pass = (reaper_pass){{client, options->dry_run, options->force, 0, mr_table_new(),
                           mr_table_new(), mr_scope_here()},
                          each,
                          payload};
    if (!options->force)
        MR_TRY(mr_store_check_place(client->store, client->store_file, &pass->model.copied));
    for (int i = 0; i < CHORES_AT_ONCE; i++)
        mr_defer(drop_chore, &pass->chores[i]);

    for (size_t i = 0; i < MR_COUNT(stages); i++) {
        pass->model.work = stages[i].work;
        mr_store_scan scan = {.kind = stages[i].kind->name, .visit = start_chore, .arg = pass};
        MR_TRY(mr_store_each(client->store, &scan));
        MR_TRY(finish_chores(pass));
    }
    pass->model.work = mr_reap_snapshots;
    MR_TRY(start_chore(MOOR_INIT(moor_record, .id = client->home), pass));
    pass->model.work = mr_reap_drafts;
    MR_TRY(start_chore(MOOR_INIT(moor_record, .id = client->home), pass));
    pass->model.work = mr_reap_layers;
    MR_TRY(start_chore(MOOR_INIT(moor_record, .id = client->home), pass));
    return finish_chores(pass);
}
