#include "sandbox/workspace/history.h"

#include <fnmatch.h>

#include "io/fd.h"
#include "io/pool.h"

/*
 * Only what is listed here is copied. The rest of a git folder has hooks, paths of the host, and
 * tokens: in the configuration of a CI checkout, and in the URLs in reflogs and FETCH_HEAD.
 */
static const char *const work_tree_parts[] = {
    "MERGE_HEAD",   "MERGE_MODE",           "CHERRY_PICK_HEAD", "REVERT_HEAD",
    "rebase-merge", "info/sparse-checkout", "rebase-apply",     NULL};
static const char *const shared_parts[] = {"info/exclude", "info/attributes", NULL};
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

const char *mr_git_history_path(const mr_git_history *history, const char *name)
{
    return mr_format("%s.git/%s", history->checkout->prefix, name);
}

static void add_history_item(mr_git_history *history, const char *name, mr_archive_item item)
{
    item.name = mr_git_history_path(history, name);
    mr_list_add(history->items, mr_memdup(&item, sizeof item));
}

static void add_text(mr_git_history *history, const char *name, const char *text)
{
    add_history_item(history, name, (mr_archive_item){.content = mr_text(text)});
}

/* They are written as files, however the repository stores them. */
static int read_refs(mr_git_history *history)
{
    mr_bytes refs;
    mr_buf *packed = mr_buf_new();
    MR_TRY(mr_repository_ask(history->checkout->repository,
                             MOOR_LIST("for-each-ref",
                                       "--format=%(objectname) %(refname) %(symref)", "refs/heads",
                                       "refs/tags", "refs/remotes", "refs/notes", "refs/replace"),
                             &refs, NULL));
    MR_EACH (const char, line, mr_items(mr_split(refs, '\n'))) {
        const char *const *field = mr_items(mr_split(mr_text(line), ' '));
        if (field[2])
            add_text(history, field[1], mr_format("ref: %s\n", field[2]));
        else
            mr_buf_printf(packed, "%s %s\n", field[0], field[1]);
        mr_buf_printf(history->tips, "%s\n", field[0]);
    }
    add_text(history, "packed-refs", packed->data);
    return 0;
}

static int read_heads(mr_git_history *history)
{
    const mr_repository *repository = history->checkout->repository;
    const char *branch;
    mr_bytes heads;
    MR_TRY(mr_repository_ask_line(repository, MOOR_LIST("symbolic-ref", "-q", "HEAD"), &branch));
    MR_TRY(mr_repository_ask(repository,
                             MOOR_LIST("rev-list", "--no-walk=unsorted", "--ignore-missing", "HEAD",
                                       "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "--"),
                             &heads, NULL));
    mr_buf_add(history->tips, heads.data, heads.size);
    history->head = mr_memdup(heads.data, strcspn(heads.data, "\n"));
    add_text(history, "HEAD",
             *branch ? mr_format("ref: %s\n", branch) : mr_format("%s\n", history->head));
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

static void add_config(mr_git_history *history, const mr_list *settings)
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
    add_text(history, "config", config->data);
}

static bool is_partial_clone(const mr_list *settings)
{
    MR_EACH (const char, setting, mr_items(settings))
        if (mr_after(setting, "extensions.partialclone") ||
            fnmatch("remote.*.promisor\ntrue", setting, 0) == 0)
            return true;
    return false;
}

/* `stamps` gets text that changes whenever one of them does. */
static int add_parts(mr_git_history *history, const char *root, const char *const *parts,
                     mr_buf *stamps)
{
    MR_EACH (const char, part, parts) {
        MR_SCOPE;
        mr_tree_entry top = {part};
        mr_tree *folder;
        mr_list *entries = mr_list_new();
        if (lstat(mr_format("%s/%s", root, part), &top.status) < 0)
            continue;
        if (S_ISDIR(top.status.st_mode) && mr_tree_open(root, part, &folder) == 0)
            MR_TRY(mr_tree_list(folder, &entries));
        mr_list_add(entries, &top);
        MR_EACH (const mr_tree_entry, entry, mr_items(entries)) {
            mr_buf_printf(stamps, "%s %s\n", mr_file_stamp(&entry->status), entry->path);
            MR_TRY(mr_await_settling(mr_file_settles(&entry->status)));
        }
    }
    MR_EACH (const char, part, parts)
        add_history_item(history, part,
                         (mr_archive_item){.root = root, .path = part, .whole = true});
    return 0;
}

typedef struct {
    mr_git_history *history;
    bool has_sha1_ids;
    const char *digest;
} index_reading;

static int read_history_index(void *arg)
{
    index_reading *reading = arg;
    mr_git_history *history = reading->history;
    MR_TRY(mr_index_read(mr_format("%s/index", history->checkout->repository->git_dir),
                         reading->has_sha1_ids, &history->index));
    reading->digest = mr_index_digest(&history->index);
    return 0;
}

static int add_index(mr_git_history *history, bool is_sha1, mr_buf *stamps)
{
    const mr_repository *repository = history->checkout->repository;
    index_reading reading = {history, is_sha1};
    const char *split = NULL;
    MR_TRY(mr_offload(read_history_index, &reading));
    mr_buf_puts(stamps, reading.digest);
    if (!history->index.is_understood)
        MR_TRY(mr_repository_ask_path(repository, "--shared-index-path", NULL, &split));
    if (split)
        add_history_item(history, basename(split),
                         (mr_archive_item){.root = repository->git_dir, .path = basename(split)});
    return 0;
}

static bool has_sha1_ids(const mr_list *settings)
{
    MR_EACH (const char, setting, mr_items(settings))
        if (mr_after(setting, "extensions.objectformat\n"))
            return mr_equal(strchr(setting, '\n') + 1, "sha1");
    return true;
}

static const char *history_digest(const mr_git_history *history, mr_buf *stamps)
{
    MR_EACH (const mr_archive_item, item, mr_items(history->items))
        mr_buf_printf(stamps, "%s%c%s%c", item->name, 0, item->root ? "" : item->content.data, 0);
    mr_buf_add(stamps, history->filtered.data, history->filtered.size);
    return mr_sha256(mr_buf_bytes(stamps));
}

int mr_git_history_read(const mr_checkout *checkout, mr_git_history **out)
{
    const mr_repository *repository = checkout->repository;
    mr_git_history *history = *out = MR_NEW(mr_git_history);
    *history = (mr_git_history){checkout, mr_list_new(), .filtered = {""}, .tips = mr_buf_new()};
    mr_buf *stamps = mr_buf_new(), *shape = mr_buf_new();
    const char *shared; /* a linked work tree shares most of its git folder with the main one */
    mr_list *settings;
    MR_TRY(mr_repository_ask_path(repository, "--git-common-dir", NULL, &shared));
    MR_TRY(mr_repository_settings(repository, &settings));
    MR_TRY(add_parts(history, shared, MOOR_LIST("shallow"), shape));
    MR_TRY(add_parts(history, shared, shared_parts, stamps));
    MR_TRY(add_parts(history, repository->git_dir, work_tree_parts, stamps));
    MR_TRY(add_index(history, has_sha1_ids(settings), stamps));
    MR_TRY(read_refs(history));
    MR_TRY(read_heads(history));
    if (mr_filters_among(settings)->count)
        MR_TRY(mr_repository_filtered_files(repository, &history->filtered));
    history->is_partial = is_partial_clone(settings);
    add_config(history, settings);
    history->digest = history_digest(history, stamps);
    history->shape = mr_format("%s%s", shape->data, history->is_partial ? history->digest : "");
    return 0;
}
