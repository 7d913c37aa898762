/* The commits that go in with a refresh. sh/follow.sh takes them. */
#include "sandbox/changes/refresh.h"

/* As the files `commits` and `filtered` in the parcel's folder `place`. */
static int add_new_commits(const mr_comparison *comparison, const mr_repository *repository,
                           const char *old, const char *head, mr_parcel *parcel, const char *place)
{
    bool has_old = false;
    if (mr_is_object_id(old))
        MR_TRY(mr_repository_ask(repository, MOOR_LIST("cat-file", "-e", old), NULL, &has_old));
    int64_t start = comparison->spool->size;
    mr_git_command pack = {
        MOOR_LIST("pack-objects", "-q", "--revs", "--stdout", "--missing=allow-any"),
        .input = mr_text(mr_format(has_old ? "%s\n^%s\n" : "%s\n", head, old)),
        .sink = mr_spool_sink(comparison->spool)};
    MR_TRY(mr_repository_run(repository, &pack, NULL));
    MR_TRY(mr_parcel_add_blob(parcel, mr_format("%scommits", place),
                              mr_spool_since(comparison->spool, start)));
    mr_bytes filtered;
    MR_TRY(mr_repository_filtered_files(repository, &filtered));
    return mr_parcel_add(parcel, mr_format("%sfiltered", place), filtered);
}

/* One that the copy lacked is plain files in the sandbox, with no commit to move. */
static int add_nested_commits(const mr_comparison *comparison, const mr_checkout *checkout,
                              const mr_recollection *known, mr_parcel *parcel)
{
    MR_SCOPE;
    const char *name = mr_nested_name(checkout), *old = mr_map_get(mr_items(known->nested), name),
               *head;
    if (!old)
        return 0;
    MR_TRY(mr_repository_head(checkout->repository, &head));
    if (!*head || mr_equal(head, old))
        return 0;
    MR_TRY(mr_parcel_add_nested(parcel, checkout, head));
    return add_new_commits(comparison, checkout->repository, old, head, parcel,
                           mr_format("nested/%s/", name));
}

int mr_refresh_add_commits(const mr_comparison *comparison, const mr_listing *listing,
                           const mr_recollection *known, const mr_recollection *now,
                           mr_parcel *parcel)
{
    MR_EACH (const mr_checkout, checkout, mr_items(listing->checkouts))
        MR_TRY(add_nested_commits(comparison, checkout, known, parcel));
    /* Part of a repository has none of its history, and a copy that knows no branch has no
     * repository. */
    if (*comparison->folder->prefix || !*known->branch || !*now->head ||
        (mr_equal(known->head, now->head) && mr_equal(known->branch, now->branch)))
        return 0;
    return add_new_commits(comparison, comparison->folder->repository, known->head, now->head,
                           parcel, "");
}
