/* The commits that go in with a refresh. guest/sh/changes/follow.sh takes them. */
#include <unistd.h>

#include "io/fd.h"
#include "sandbox/changes/refresh.h"

enum { GIT_FILE_MAX = 64 << 20 };

/* Adds one of the repository's own files, if it has that. */
static int add_git_file(const mr_repository *repository, const char *name, mr_parcel *parcel,
                        const char *parcel_name)
{
    const char *path;
    mr_bytes content;
    MR_TRY(mr_repository_ask_path(repository, "--git-path", name, &path));
    if (!path || access(path, F_OK) < 0)
        return 0;
    MR_TRY(mr_read_file(path, GIT_FILE_MAX, &content));
    return mr_parcel_add(parcel, parcel_name, content);
}

/* The remote branches and tags that lie in the history of `head`. `tips` gets their ids. */
static int add_refs(const mr_repository *repository, const char *head, mr_parcel *parcel,
                    const char *place, mr_buf *tips)
{
    mr_bytes refs;
    mr_buf *updates = mr_buf_new();
    MR_TRY(
        mr_repository_ask(repository,
                          MOOR_LIST("for-each-ref", "--format=%(objectname) %(refname) %(symref)",
                                    "--merged", head, "refs/remotes", "refs/tags"),
                          &refs, NULL));
    MR_EACH (const char, line, mr_items(mr_split(refs, '\n'))) {
        const char *const *field = mr_items(mr_split(mr_text(line), ' '));
        if (!field[2])
            mr_buf_printf(updates, "update %s %s\n", field[1], field[0]);
        mr_buf_printf(tips, "%s\n", field[0]);
    }
    return mr_parcel_add(parcel, mr_format("%srefs", place), mr_buf_bytes(updates));
}

/* As the files `commits`, `refs`, `shallow` and `filtered` in the parcel's folder `place`. */
static int add_new_commits(const mr_comparison *comparison, const mr_repository *repository,
                           const char *old, const char *head, mr_parcel *parcel, const char *place)
{
    bool has_old = false;
    if (mr_is_object_id(old))
        MR_TRY(mr_repository_ask(repository, MOOR_LIST("cat-file", "-e", old), NULL, &has_old));
    mr_buf *tips = mr_buf_new();
    mr_buf_printf(tips, has_old ? "%s\n^%s\n" : "%s\n", head, old);
    MR_TRY(add_refs(repository, head, parcel, place, tips));
    int64_t start = comparison->spool->size;
    mr_git_command pack = {
        MOOR_LIST("pack-objects", "-q", "--revs", "--stdout", "--missing=allow-any"),
        .input = mr_buf_bytes(tips), .sink = mr_spool_sink(comparison->spool)};
    MR_TRY(mr_repository_run(repository, &pack, NULL));
    MR_TRY(mr_parcel_add_blob(parcel, mr_format("%scommits", place),
                              mr_spool_since(comparison->spool, start)));
    MR_TRY(add_git_file(repository, "shallow", parcel, mr_format("%sshallow", place)));
    mr_bytes filtered;
    MR_TRY(mr_repository_filtered_files(repository, &filtered));
    return mr_parcel_add(parcel, mr_format("%sfiltered", place), filtered);
}

/* A sparse checkout can move with no new commit. Its patterns stay behind once it has ended. */
static int add_sparse_checkout(const mr_repository *repository, mr_parcel *parcel)
{
    mr_bytes skipped, filtered;
    if (access(mr_format("%s/info/sparse-checkout", repository->git_dir), F_OK) < 0)
        return 0;
    MR_TRY(mr_repository_skipped_files(repository, &skipped));
    MR_TRY(mr_repository_filtered_files(repository, &filtered));
    MR_TRY(skipped.size
               ? add_git_file(repository, "info/sparse-checkout", parcel, "sparse/patterns")
               : mr_parcel_add(parcel, "sparse/patterns", mr_text("/*\n")));
    MR_TRY(mr_parcel_add(parcel, "sparse/filtered", filtered));
    return mr_parcel_add(parcel, "sparse/skipped", skipped);
}

static int add_nested_commits(const mr_comparison *comparison, const mr_checkout *checkout,
                              const mr_baseline_facts *known, mr_parcel *parcel)
{
    MR_SCOPE;
    const char *name = mr_nested_name(checkout), *old = mr_map_get(mr_items(known->nested), name),
               *head;
    if (!*checkout->prefix)
        return 0;
    MR_TRY(mr_repository_resolve(checkout->repository, "HEAD", &head));
    if (!*head || mr_equal(head, old))
        return 0;
    MR_TRY(mr_parcel_add_nested(parcel, checkout, head));
    return add_new_commits(comparison, checkout->repository, old ? old : "", head, parcel,
                           mr_format("nested/%s/", name));
}

int mr_refresh_add_commits(const mr_comparison *comparison, const mr_listing *listing,
                           const mr_baseline_facts *known, const mr_baseline_facts *now,
                           mr_parcel *parcel)
{
    MR_EACH (const mr_checkout, checkout, mr_items(listing->checkouts))
        MR_TRY(add_nested_commits(comparison, checkout, known, parcel));
    /* A part of a repository has no history, and a copy that knows no branch has no repository. */
    if (*comparison->folder->prefix || !*known->branch || !*now->head)
        return 0;
    MR_TRY(add_sparse_checkout(comparison->folder->repository, parcel));
    if (mr_equal(known->head, now->head) && mr_equal(known->branch, now->branch))
        return 0;
    return add_new_commits(comparison, comparison->folder->repository, known->head, now->head,
                           parcel, "");
}
