/* Looking for secrets in a sandbox's files, and in bytes on their way out of it. */
#include <inttypes.h>

#include "sandbox/changes/baseline.h"
#include "sandbox/placement.h"
#include "sandbox/secrets.h"

enum { CLOCK_ERROR_S = 3600 };

/* grep takes a pattern from each line, so a value of several is found by its parts. */
static int search_inside(const mr_sandbox *sandbox, const mr_mask *mask, const char *text,
                         const char *const *args, mr_bytes *found)
{
    mr_buf *patterns = mr_buf_new();
    MR_EACH (const mr_secret, part, mr_items(mask->secrets))
        if (!strchr(part->value.data, '\n'))
            mr_buf_printf(patterns, "%s\n", part->value.data);
    mr_script search = {"looking for secrets", text, args, mr_buf_bytes(patterns), .is_long = true};
    *found = (mr_bytes){0};
    return patterns->size ? mr_sandbox_script(sandbox, &search, found) : 0;
}

int mr_secrets_inherit(const mr_sandbox *heir, const mr_sandbox *sandbox, const char *prefix)
{
    MR_SCOPE;
    const char *const *held, *const *left_before, *const *known;
    MR_TRY(mr_secrets_load_all(sandbox, prefix, &held));
    if (!*held)
        return 0;
    MR_TRY(mr_secrets_load_all(sandbox, MR_INHERITED_SECRETS, &left_before));
    if (heir == sandbox)
        known = left_before;
    else
        MR_TRY(mr_secrets_load_all(heir, "", &known));
    mr_list *sought = mr_list_new();
    MR_EACH (const char, entry, held)
        if (!mr_contains(known, entry) && !mr_contains(left_before, entry))
            mr_list_add(sought, entry);

    /* A fork is searched, and not its source, whose files may have changed since they were read. */
    const char *since = mr_format("%" PRId64, sandbox->record.created / 1000 - CLOCK_ERROR_S);
    const moor_sandbox_layout *layout = heir->box.layout;
    const char *const *places =
        MOOR_LIST(since, layout->state, layout->workspace, layout->home, mr_baseline_of(heir).path,
                  mr_sandbox_shares_files(heir) ? NULL : "/tmp");
    mr_bytes found;
    MR_TRY(search_inside(heir, mr_mask_new(mr_items(sought)), mr_sh_secrets_find, places, &found));
    mr_list *kept = mr_list_new();
    MR_EACH (const char, entry, held)
        if (!mr_contains(known, entry) &&
            (mr_contains(left_before, entry) || mr_mask_find(mr_mask_new(MOOR_LIST(entry)), found)))
            mr_list_add(kept, entry);
    return kept->count ? mr_secrets_add(heir, MR_INHERITED_SECRETS, mr_items(kept)) : 0;
}

/* A login file names its service's public addresses too, and so does many a project. */
static bool is_public_address(const mr_secret *secret)
{
    return secret->part && *(strchr(secret->entry, '=') + 1) == '{' &&
           mr_after(secret->value.data, "https://") && !strpbrk(secret->value.data, "@?");
}

/* Takes out of the short secrets that were `found` those that are words of the project. */
static int spare_old_words(const mr_sandbox *sandbox, const char *pack, mr_mask *found)
{
    const char *baseline = mr_baseline_of(sandbox).path;
    mr_list *rest = mr_list_new();
    mr_bytes old;
    if (!mr_after(pack, mr_format("%s/", baseline))) { /* whose packs all came with the copy */
        const char *repository = mr_format("%.*s/../..", (int)(strrchr(pack, '/') - pack), pack);
        MR_TRY(search_inside(sandbox, found, mr_sh_secrets_find_in_history,
                             MOOR_LIST(repository, baseline), &old));
        MR_EACH (const mr_secret, secret, mr_items(found->secrets))
            if (!old.size || !memmem(old.data, old.size, secret->value.data, secret->value.size))
                mr_list_add(rest, secret);
    }
    found->secrets = rest;
    return 0;
}

int mr_secrets_find_packed(const mr_sandbox *sandbox, const mr_mask *mask, const char *pack,
                           const char **name)
{
    mr_mask sought = {mr_list_new(), mask->known};
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets))
        if (!is_public_address(secret))
            mr_list_add(sought.secrets, secret);
    const char *scratch = mr_sandbox_state(sandbox, mr_format("pack-%s", mr_random_id()));
    mr_bytes found;
    MR_TRY(search_inside(sandbox, &sought, mr_sh_secrets_find_packed, MOOR_LIST(pack, scratch),
                         &found));
    mr_mask packed = {mr_list_new(), mask->known};
    MR_EACH (const mr_secret, secret, found.size ? mr_items(sought.secrets) : NULL)
        if (memmem(found.data, found.size, secret->value.data, secret->value.size))
            mr_list_add(packed.secrets, secret);
    const mr_secret *longest = mr_mask_find(&packed, found);
    if (longest && longest->value.size < MR_LONG_SECRET)
        MR_TRY(spare_old_words(sandbox, pack, &packed));
    longest = mr_mask_find(&packed, found);
    *name = longest ? longest->name : NULL;
    return 0;
}

typedef struct {
    const mr_mask *mask;
    mr_source source;
    mr_buf *window;
    mr_list *found;
} secret_watch;

static int read_watched(void *self, mr_bytes *piece)
{
    const secret_watch *watch = self;
    const mr_secret *longest = watch->mask->secrets->items[0];
    mr_buf *window = watch->window;
    MR_TRY(watch->source.read(watch->source.self, piece));
    mr_buf_drop(window, window->size - MR_MIN(window->size, longest->value.size));
    mr_buf_add(window, piece->data, piece->size);
    MR_SCOPE;
    mr_search *search = mr_search_new(watch->mask, mr_buf_bytes(window));
    for (mr_match match; (match = mr_search_next(search)).secret;)
        mr_secret_number(watch->found, match.secret);
    return 0;
}

/* The same bytes, for the current scope. Each secret in them joins `found`. */
static mr_source watch_for_secrets(const mr_mask *mask, mr_source source, mr_list *found)
{
    secret_watch *watch = MR_NEW(secret_watch);
    *watch = (secret_watch){mask, source, mr_buf_new(), found};
    return mask->secrets->count ? (mr_source){read_watched, watch} : source;
}

int mr_mask_search(const mr_mask *mask, mr_source source, const char **name)
{
    MR_SCOPE;
    mr_list *found = mr_list_new();
    source = watch_for_secrets(mask, source, found);
    for (mr_bytes piece = {"", 1}; mask->secrets->count && piece.size && !found->count;)
        MR_TRY(source.read(source.self, &piece));
    *name = found->count ? ((const mr_secret *)found->items[0])->name : NULL;
    return 0;
}
