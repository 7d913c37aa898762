#include "sandbox/snapshot/by_provider.h"

#include "sandbox/files/paths.h"
#include "sandbox/lifecycle.h"
#include "sandbox/secrets.h"
#include "sandbox/snapshot/parts.h"

typedef struct {
    mr_mask *mask;
    const mr_part *part;
} secret_search;

static int refuse_file_with_secret(void *self, const mr_tar_entry *entry, mr_source content)
{
    const secret_search *search = self;
    const char *found;
    MR_TRY(mr_mask_search(search->mask, content, &found));
    if (!found)
        return 0;
    return mr_fail(MOOR_UNSUPPORTED,
                   "native: %s/%.300s holds a secret; remove it, or take a snapshot that is not "
                   "native",
                   search->part->folder,
                   mr_name_escape(mr_mask_text(search->mask, mr_text(entry->name)).data));
}

/* The provider's copy cannot be edited, so what a portable snapshot would cut out is refused. */
static int check_no_secret_is_kept(const mr_sandbox *sandbox)
{
    MR_SCOPE;
    const mr_provider *provider = sandbox->box.provider;
    secret_search search = {mr_mask_new(NULL)};
    MR_TRY(mr_mask_load_all(search.mask, sandbox));
    if (!search.mask->secrets->count)
        return 0;
    if (!provider->snapshots->omits_state)
        return mr_fail(MOOR_UNSUPPORTED,
                       "native: the sandbox holds secrets, which a snapshot by %s would keep; take "
                       "one that is not native, or give secrets only to the sandboxes made from it",
                       provider->name);
    mr_part parts[MR_PART_COUNT];
    MR_TRY(mr_parts_find(sandbox, NULL, false, parts));
    for (search.part = parts; search.part < parts + MR_PART_BASELINE; search.part++)
        MR_TRY(mr_part_read(search.part, refuse_file_with_secret, &search));
    return 0;
}

int mr_native_take(const mr_sandbox *sandbox, moor_snapshot_info *info)
{
    const mr_provider *provider = sandbox->box.provider;
    MR_TRY(mr_require_capability(provider, "native_snapshots"));
    if (mr_length(info->paths))
        return mr_fail(MOOR_INVALID, "paths: cannot be given with native");
    MR_TRY(check_no_secret_is_kept(sandbox));
    moor_native_snapshot *native = MR_NEW(moor_native_snapshot);
    *native = (moor_native_snapshot){
        .provider = provider->name, .site = sandbox->box.site, .image = sandbox->record.image};
    MR_TRY(provider->snapshots->take(&sandbox->box, info->id, &native->reference));
    info->native = native;
    return 0;
}

int mr_native_delete(const mr_client *client, const moor_native_snapshot *native)
{
    mr_provider *provider;
    MR_TRY(mr_find_provider(client, native->provider, &provider));
    MR_TRY(mr_require_capability(provider, "native_snapshots"));
    return provider->snapshots->remove(provider, native->site, native->reference);
}

int mr_native_check(const moor_snapshot_info *info, const mr_provider *provider,
                    const moor_sandbox_options *options)
{
    if (!mr_equal(info->native->provider, provider->name))
        return mr_fail(MOOR_UNSUPPORTED, "from_snapshot: %s is native to the provider %s, not %s",
                       info->id, info->native->provider, provider->name);
    if (options->image)
        return mr_fail(MOOR_INVALID, "image: cannot be given with a native snapshot");
    return mr_require_capability(provider, "native_snapshots");
}
