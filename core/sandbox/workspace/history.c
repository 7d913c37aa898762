/*
 * A repository's refs and objects, for a copy. Its object store also has stashes, and whatever was
 * ever staged or amended away, so only what the refs and the index reach is packed.
 */
#include "io/fd.h"
#include "sandbox/workspace/repository.h"

static void add_text(mr_archive *archive, const char *name, const char *file, const char *text)
{
    mr_archive_add(archive,
                   &(mr_archive_item){mr_format("%s/%s", name, file), .content = mr_text(text)});
}

/* They are written as files, however the repository stores them. `tips` gets their ids. */
static int pack_refs(const mr_repository *repository, const char *name, mr_archive *archive,
                     mr_buf *tips)
{
    mr_bytes refs;
    mr_buf *packed = mr_buf_new();
    MR_TRY(mr_repository_ask(repository,
                             MOOR_LIST("for-each-ref",
                                       "--format=%(objectname) %(refname) %(symref)", "refs/heads",
                                       "refs/tags", "refs/remotes", "refs/notes", "refs/replace"),
                             &refs, NULL));
    MR_EACH (const char, line, mr_items(mr_split(refs, '\n'))) {
        const char *const *field = mr_items(mr_split(mr_text(line), ' '));
        if (field[2])
            add_text(archive, name, field[1], mr_format("ref: %s\n", field[2]));
        else
            mr_buf_printf(packed, "%s %s\n", field[0], field[1]);
        mr_buf_printf(tips, "%s\n", field[0]);
    }
    add_text(archive, name, "packed-refs", packed->data);
    return 0;
}

static int pack_head(const mr_repository *repository, const char *name, mr_archive *archive,
                     mr_buf *tips)
{
    const char *branch;
    mr_bytes heads;
    MR_TRY(mr_repository_ask_line(repository, MOOR_LIST("symbolic-ref", "-q", "HEAD"), &branch));
    MR_TRY(mr_repository_ask(repository,
                             MOOR_LIST("rev-list", "--no-walk=unsorted", "--ignore-missing", "HEAD",
                                       "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "--"),
                             &heads, NULL));
    mr_buf_add(tips, heads.data, heads.size);
    add_text(archive, name, "HEAD",
             *branch ? mr_format("ref: %s\n", branch)
                     : mr_memdup(heads.data, strcspn(heads.data, "\n") + 1));
    return 0;
}

/* Git writes a pack among its own objects first, so `store` takes the place of those. */
static int pack_objects(const mr_repository *repository, const char *store, mr_bytes tips,
                        mr_bytes *names)
{
    const char *objects;
    MR_TRY(mr_repository_ask_path(repository, MOOR_LIST("--git-path", "objects"), &objects));
    MR_TRY(mr_make_folders(mr_format("%s/info", store)));
    MR_TRY(mr_make_folders(mr_format("%s/pack", store)));
    MR_TRY(mr_write_file(mr_format("%s/info/alternates", store), mr_text(objects), 0600));
    mr_git_command pack = {MOOR_LIST("pack-objects", "-q", "--revs", "--indexed-objects",
                                     "--missing=allow-any", "--delta-base-offset", "--window=0",
                                     "--compression=1", mr_format("%s/pack/pack", store)),
                           MOOR_LIST(mr_format("GIT_OBJECT_DIRECTORY=%s", store)), tips};
    return mr_repository_run(repository, &pack, names);
}

int mr_history_pack(const mr_repository *repository, const char *name, const char *store,
                    bool is_partial, mr_archive *archive)
{
    mr_buf *tips = mr_buf_new();
    mr_bytes packs;
    MR_TRY(mr_make_folders(store));
    mr_archive_add(archive, &(mr_archive_item){mr_format("%s/refs", name), store, "."});
    MR_TRY(pack_refs(repository, name, archive, tips));
    MR_TRY(pack_head(repository, name, archive, tips));
    MR_TRY(pack_objects(repository, store, mr_buf_bytes(tips), &packs));
    mr_archive_add(archive, &(mr_archive_item){mr_format("%s/objects/pack", name), store, "pack",
                                               .whole = true});
    /* This tells git that what a pack's objects lead to may be missing. */
    MR_EACH (const char, pack, is_partial ? mr_items(mr_split(packs, '\n')) : NULL)
        add_text(archive, name, mr_format("objects/pack/pack-%s.promisor", pack), "");
    return 0;
}
