#include "session/recent.h"

struct mr_recent {
    mr_arena *arena;
    int users;
    const char *log;
    size_t count;
    const moor_log_entry *entries[];
};

static void release_recent(void *resource)
{
    mr_recent *recent = resource;
    if (--recent->users == 0)
        mr_arena_free(recent->arena);
}

void mr_recent_forget(mr_recent **recent)
{
    if (*recent)
        release_recent(*recent);
    *recent = NULL;
}

void mr_recent_keep(mr_recent **recent, const char *log, const moor_log_entry *const *entries)
{
    mr_recent_forget(recent);
    MR_SCOPE;
    size_t count = mr_length(entries);
    mr_recent *kept = mr_alloc(sizeof *kept + (count + 1) * sizeof(void *));
    moor_log_entry *copies = mr_alloc_raw(count * sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        bool same_turn = i > 0 && entries[i]->turn == entries[i - 1]->turn;
        copies[i] = *entries[i];
        copies[i].turn = same_turn ? copies[i - 1].turn : mr_strdup(entries[i]->turn);
        copies[i].message = mr_memdup(entries[i]->message, entries[i]->message_size);
        kept->entries[i] = &copies[i];
    }
    kept->users = 1;
    kept->log = mr_strdup(log);
    kept->count = count;
    kept->arena = mr_scope_keep();
    *recent = kept;
}

const moor_log_entry *const *mr_recent_after(mr_recent *recent, const char *log, int64_t after)
{
    if (!recent || !recent->count || !mr_equal(recent->log, log))
        return NULL;
    int64_t passed = after + 1 - recent->entries[0]->seq;
    if (passed < 0 || (size_t)passed >= recent->count)
        return NULL;
    recent->users++;
    mr_defer(release_recent, recent);
    return recent->entries + passed;
}
