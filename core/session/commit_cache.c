#include "session/commit_cache.h"

struct mr_commit_cache {
    mr_arena *arena;
    int users;
    const char *log;
    size_t count;
    const moor_log_entry *entries[];
};

static void release_commit_cache(void *resource)
{
    mr_commit_cache *commit_cache = resource;
    if (--commit_cache->users == 0)
        mr_arena_free(commit_cache->arena);
}

void mr_commit_cache_forget(mr_commit_cache **commit_cache)
{
    if (*commit_cache)
        release_commit_cache(*commit_cache);
    *commit_cache = NULL;
}

void mr_commit_cache_keep(mr_commit_cache **commit_cache, const char *log,
                          const moor_log_entry *const *entries)
{
    mr_commit_cache_forget(commit_cache);
    MR_SCOPE;
    size_t count = mr_length(entries);
    mr_commit_cache *kept = mr_alloc(sizeof *kept + (count + 1) * sizeof(void *));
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
    *commit_cache = kept;
}

const moor_log_entry *const *mr_commit_cache_after(mr_commit_cache *commit_cache, const char *log,
                                                   int64_t after)
{
    if (!commit_cache || !commit_cache->count || !mr_equal(commit_cache->log, log))
        return NULL;
    int64_t passed = after + 1 - commit_cache->entries[0]->seq;
    if (passed < 0 || (size_t)passed >= commit_cache->count)
        return NULL;
    commit_cache->users++;
    mr_defer(release_commit_cache, commit_cache);
    return commit_cache->entries + passed;
}
