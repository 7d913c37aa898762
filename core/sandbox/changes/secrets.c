/* A file is never masked, so the user is told of any that takes a secret out of the sandbox. */
#include "sandbox/secrets.h"
#include "sandbox/changes/outward.h"
#include "sandbox/files/paths.h"

enum { MOST_NAMED_HOLDERS = 20 };

static int search_file(const mr_comparison *comparison, const mr_mask *mask, const mr_file *file,
                       const char **found)
{
    MR_SCOPE;
    const mr_blob *blob = mr_comparison_blob(comparison, file->carried);
    return mr_mask_search(mask, mr_blob_source(blob), found);
}

/* A short value may be a word of the path by chance, and a program needs the path. */
const char *mr_outward_shown_path(const mr_mask *mask, const char *path)
{
    const mr_secret *secret = mr_mask_find(mask, mr_text(path));
    bool is_telling = secret && secret->value.size >= MR_LONG_SECRET;
    return is_telling ? mr_mask_text(mask, mr_text(path)).data : path;
}

int mr_outward_note_secrets(mr_comparison *comparison, mr_mask *mask, const char *const **notes)
{
    mr_list *versions = mr_list_new(), *holders = mr_list_new(), *all = mr_list_new();
    if (!comparison->changed->count)
        return 0;
    MR_TRY(mr_mask_load_all(mask, comparison->baseline.sandbox));
    if (!mask->secrets->count)
        return 0;
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        mr_list_add(versions, &file->carried);
    MR_TRY(mr_comparison_fetch(comparison, versions));

    mr_list *names = mr_list_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        const char *secret = NULL;
        const mr_secret *in_name = mr_mask_find(mask, mr_text(file->path));
        if (in_name && file->carried.mode && !file->base[MR_FOLDER].mode)
            secret = in_name->name;
        else if (file->carried.mode && !mr_same(file->carried, file->base[MR_FOLDER]))
            MR_TRY(search_file(comparison, mask, file, &secret));
        if (secret)
            mr_list_add(holders, mr_mask_text(mask, mr_text(file->path)).data);
        if (secret && !mr_contains(mr_items(names), secret))
            mr_list_add(names, secret);
    }
    if (holders->count)
        mr_list_add(all, mr_format("The value of a secret (%s) is in %s.",
                                   mr_name_some(names, MOST_NAMED_HOLDERS),
                                   mr_name_some(holders, MOST_NAMED_HOLDERS)));
    *notes = mr_items(all);
    return 0;
}

int mr_outward_note_committed_secret(const mr_baseline *baseline, const char *tip, mr_list *notes)
{
    mr_mask *mask = mr_mask_new(NULL);
    const char *secret = NULL;
    mr_spool *content;
    MR_TRY(mr_mask_load_all(mask, baseline->sandbox));
    if (!mask->secrets->count)
        return 0;
    mr_script script = {"reading the agent's commits", mr_sh_changes_commits,
                        MOOR_LIST(tip, tip, "content")};
    MR_TRY(mr_spool_new(baseline->sandbox->client->home, &content));
    MR_TRY(mr_baseline_pour(baseline, &script, mr_spool_sink(content)));
    MR_TRY(mr_mask_search(mask, mr_blob_source(mr_spool_since(content, 0)), &secret));
    if (secret)
        mr_list_add(notes, mr_format("The value of a secret (%s) is in the agent's commits. "
                                     "Rewrite them before you push.",
                                     secret));
    return 0;
}
