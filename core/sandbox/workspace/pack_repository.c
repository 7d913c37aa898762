/*
 * A repository of the host, packed for a copy. Its object store also has stashes, and whatever was
 * ever staged or amended away, so only what the refs and the index reach is packed.
 */
#include <fnmatch.h>

#include "io/fd.h"
#include "sandbox/workspace/repository.h"

/*
 * Only what is listed here is copied. The rest of a git folder has hooks, paths of the host, and
 * tokens: in the configuration of a CI checkout, and in the URLs in reflogs and FETCH_HEAD.
 */
static const char *const work_tree_parts[] = {
    "index",       "MERGE_HEAD",   "MERGE_MODE",           "CHERRY_PICK_HEAD",
    "REVERT_HEAD", "rebase-merge", "info/sparse-checkout", "rebase-apply",
    NULL};
static const char *const shared_parts[] = {"shallow", "info/exclude", "info/attributes", NULL};
static const char *const copied_settings[] = {"core.repositoryformatversion",
                                              "core.filemode",
                                              "core.symlinks",
                                              "core.autocrlf",
                                              "core.eol",
                                              "core.sparsecheckout*",
                                              "index.sparse",
                                              "extensions.objectformat",
                                              "extensions.partialclone",
                                              "user.name",
                                              "user.email",
                                              "remote.*.fetch",
                                              "remote.*.promisor",
                                              "remote.*.url",
                                              "branch.*.merge",
                                              "branch.*.remote",
                                              "submodule.active",
                                              "submodule.*.active",
                                              "submodule.*.url",
                                              NULL};

/*
 * Later settings override these. Without a name and an address, git refuses to commit. A sparse
 * checkout would otherwise forget which files git is to leave alone. New objects are not
 * compressed, so that a snapshot can cut out a secret that has been staged or committed.
 */
static const char default_settings[] =
    "[user]\n\tname = Agent\n\temail = agent@moorage.invalid\n"
    "[core]\n\tlooseCompression = 0\n"
    "[sparse]\n\texpectFilesOutsideOfPatterns = true\n";

/*
 * Stands in for each of the user's filters, whose programs and keys stay outside. It lets through
 * only what the repository has stored already.
 */
static const char refusing_filter[] =
    "!f() { git cat-file blob \"$(git hash-object --no-filters --stdin)\" 2>/dev/null || ! echo "
    "\"$1\" "
    "'is stored through a filter that runs only outside this sandbox. Leave it uncommitted: the "
    "change is taken from the file itself.' >&2; }; f";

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
    MR_TRY(mr_repository_ask_path(repository, "--git-path", "objects", &objects));
    MR_TRY(mr_make_folders(mr_format("%s/info", store)));
    MR_TRY(mr_make_folders(mr_format("%s/pack", store)));
    MR_TRY(mr_write_file(mr_format("%s/info/alternates", store), mr_text(objects), 0600));
    mr_git_command pack = {MOOR_LIST("pack-objects", "-q", "--revs", "--indexed-objects",
                                     "--missing=allow-any", "--delta-base-offset", "--window=0",
                                     "--compression=1", mr_format("%s/pack/pack", store)),
                           MOOR_LIST(mr_format("GIT_OBJECT_DIRECTORY=%s", store)), tips};
    return mr_repository_run(repository, &pack, names);
}

static int pack_history(const mr_repository *repository, const char *name, const char *store,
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

static bool is_copied_setting(const char *key)
{
    /* A partial clone may name a remote by its URL, token and all. */
    if (strstr(key, "://"))
        return false;
    MR_EACH (const char, pattern, copied_settings)
        if (fnmatch(pattern, key, 0) == 0)
            return true;
    return false;
}

/* A token may be the password, the user's name, or part of the query. */
static const char *without_credentials(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end || mr_after(url, "ssh://git@"))
        return url;
    const char *start = scheme_end + strlen("://"), *at = strrchr(start, '@');
    const char *host = at ? at + 1 : start;
    return mr_format("%.*s%.*s", (int)(start - url), url, (int)strcspn(host, "?"), host);
}

static void put_config_string(mr_buf *config, const char *text, size_t size)
{
    mr_buf_puts(config, "\"");
    for (size_t i = 0; i < size; i++) {
        if (strchr("\"\\\n", text[i]))
            mr_buf_puts(config, "\\");
        mr_buf_add(config, text[i] == '\n' ? "n" : &text[i], 1);
    }
    mr_buf_puts(config, "\"");
}

/* `key` is section.name or section.subsection.name. */
static void put_setting(mr_buf *config, const char *key, const char *value)
{
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');
    mr_buf_printf(config, "[%.*s", (int)(first_dot - key), key);
    if (first_dot != last_dot) {
        mr_buf_puts(config, " ");
        put_config_string(config, first_dot + 1, (size_t)(last_dot - first_dot - 1));
    }
    mr_buf_printf(config, "]\n\t%s = ", last_dot + 1);
    put_config_string(config, value, strlen(value));
    mr_buf_puts(config, "\n");
}

static void pack_settings(const mr_list *settings, const char *name, mr_archive *archive)
{
    mr_buf *config = mr_buf_new();
    mr_buf_puts(config, default_settings);
    mr_list *filters = mr_filters_among(settings);
    if (filters->count)
        put_setting(config, "alias.outside-filter", refusing_filter);
    MR_EACH (const char, filter, mr_items(filters)) {
        put_setting(config, mr_format("filter.%s.clean", filter), "git outside-filter %f");
        put_setting(config, mr_format("filter.%s.smudge", filter), "cat");
        put_setting(config, mr_format("filter.%s.required", filter), "true");
    }
    MR_EACH (char, key, mr_items(settings)) {
        char *end = strchrnul(key, '\n');
        const char *value = *end ? end + 1 : "true";
        *end = '\0';
        if (is_copied_setting(key))
            put_setting(config, key, without_credentials(value));
    }
    add_text(archive, name, "config", config->data);
}

static void pack_parts(mr_archive *archive, const char *name, const char *root,
                       const char *const *parts)
{
    MR_EACH (const char, part, parts)
        mr_archive_add(
            archive, &(mr_archive_item){mr_format("%s/%s", name, part), root, part, .whole = true});
}

static bool is_partial_clone(const mr_list *settings)
{
    MR_EACH (const char, setting, mr_items(settings))
        if (mr_after(setting, "extensions.partialclone") ||
            fnmatch("remote.*.promisor\ntrue", setting, 0) == 0)
            return true;
    return false;
}

int mr_repository_pack(const mr_repository *repository, const char *name, const char *scratch,
                       mr_archive *archive)
{
    /* A linked work tree shares most of its git folder with the main one. */
    const char *shared, *split_index;
    MR_TRY(mr_repository_ask_path(repository, "--git-common-dir", NULL, &shared));
    MR_TRY(mr_repository_ask_path(repository, "--shared-index-path", NULL, &split_index));
    pack_parts(archive, name, shared, shared_parts);
    pack_parts(archive, name, repository->git_dir, work_tree_parts);
    if (split_index)
        pack_parts(archive, name, repository->git_dir, MOOR_LIST(strrchr(split_index, '/') + 1));
    mr_list *settings;
    MR_TRY(mr_repository_settings(repository, &settings));
    MR_TRY(pack_history(repository, name, scratch, is_partial_clone(settings), archive));
    pack_settings(settings, name, archive);
    return 0;
}
