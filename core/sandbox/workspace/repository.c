#include "sandbox/workspace/repository.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"

/*
 * Only what is listed here is copied. The rest of a git folder has hooks, paths of the host, and
 * tokens: in the configuration of a CI checkout, and in the URLs in reflogs and FETCH_HEAD.
 */
static const char *const work_tree_parts[] = {
    "HEAD",        "index",        "MERGE_HEAD",           "MERGE_MODE", "CHERRY_PICK_HEAD",
    "REVERT_HEAD", "rebase-merge", "info/sparse-checkout", "reftable",   "rebase-apply",
    NULL};
static const char *const shared_parts[] = {"refs",         "packed-refs",     "shallow",
                                           "info/exclude", "info/attributes", NULL};
static const char *const copied_settings[] = {"core.repositoryformatversion",
                                              "core.filemode",
                                              "core.symlinks",
                                              "core.autocrlf",
                                              "core.eol",
                                              "core.sparsecheckout*",
                                              "index.sparse",
                                              "extensions.objectformat",
                                              "extensions.refstorage",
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

/* Later settings override these. Without a name and an address, git refuses to commit. */
static const char default_settings[] = "[user]\n\tname = Agent\n\temail = agent@moorage.invalid\n";

/* The user's own settings apply, but not a GIT_INDEX_FILE or the like that the host inherited. */
static const char *const *git_environment(void)
{
    mr_list *env = mr_list_new();
    mr_list_extend(env, MOOR_LIST("GIT_ALLOW_PROTOCOL=", "GIT_OPTIONAL_LOCKS=0"));
    MR_EACH (const char, name, MOOR_LIST("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"))
        if (mr_getenv(name))
            mr_list_add(env, mr_format("%s=%s", name, mr_getenv(name)));
    return mr_items(env);
}

static int run_host_git(const char *const *argv, const char *cwd, moor_exec_result *result)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_process *git = NULL;
    MR_TRY(mr_child_start(&(mr_child){{argv, cwd, git_environment()}, .empty_env = true}, &git));
    MR_WITHIN(result_scope);
    return mr_process_finish(git, &(moor_exec_options){0}, result);
}

/*
 * Naming the git folder lets git read a repository of another user's. That is safe because no
 * command used here runs a program from its configuration, once the monitor and fetching are off.
 */
int mr_repository_ask(const mr_repository *repository, const char *const *args, mr_bytes *output,
                      bool *yes)
{
    mr_list *argv = mr_list_new();
    mr_list_extend(argv, MOOR_LIST("git", "--git-dir", repository->git_dir, "--work-tree",
                                   repository->top, "-c", "core.fsmonitor=", "-c",
                                   "core.quotePath=false"));
    mr_list_extend(argv, args);
    moor_exec_result result;
    MR_TRY(run_host_git(mr_items(argv), repository->folder, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    if (yes)
        *yes = result.exit_code == 0;
    if (yes && result.exit_code == 1)
        return 0;
    return mr_expect_success(&result, mr_format("git %s in %s", args[0], repository->folder));
}

static char *without_newline(mr_bytes line)
{
    return mr_memdup(line.data, line.size ? line.size - 1 : 0);
}

static mr_repository *new_repository(const char *git_dir, const char *top)
{
    mr_repository *repository = MR_NEW(mr_repository);
    *repository = (mr_repository){git_dir, top, top};
    return repository;
}

int mr_repository_at(const char *folder, mr_repository **out)
{
    *out = NULL;
    const char *dot_git = mr_format("%s/.git", folder);
    if (access(dot_git, F_OK) < 0)
        return 0;
    moor_exec_result result;
    MR_TRY(run_host_git(MOOR_LIST("git", "rev-parse", "--resolve-git-dir", dot_git), "/", &result));
    if (result.exit_code == 0)
        *out = new_repository(without_newline((mr_bytes){result.out, result.out_size}), folder);
    return 0;
}

int mr_repository_blank(const char *home, const char *folder, mr_repository **out)
{
    const char *git_dir = mr_format("%s/blank.git", home);
    *out = new_repository(git_dir, folder);
    MR_SCOPE;
    MR_TRY(mr_make_folders(mr_format("%s/objects", git_dir)));
    MR_TRY(mr_make_folders(mr_format("%s/refs", git_dir)));
    /* Unlike `git init`, writing the same bytes in place does not disturb a racing host. */
    int *head =
        mr_own_fd(open(mr_format("%s/HEAD", git_dir), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (*head < 0)
        return mr_fail_errno("cannot write to %s", git_dir);
    return mr_write(*head, mr_text("ref: refs/heads/main\n"));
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

static int pack_settings(const mr_repository *repository, const char *name, mr_archive *archive)
{
    mr_bytes settings;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("config", "--list", "-z"), &settings, NULL));
    mr_buf *config = mr_buf_new();
    mr_buf_puts(config, default_settings);
    MR_EACH (char, key, mr_items(mr_split(settings, '\0'))) {
        char *end = strchrnul(key, '\n');
        const char *value = *end ? end + 1 : "true";
        *end = '\0';
        if (is_copied_setting(key))
            put_setting(config, key, without_credentials(value));
    }
    mr_archive_add(archive, &(mr_archive_item){.name = mr_format("%s/config", name),
                                               .content = mr_buf_bytes(config)});
    return 0;
}

static void pack_parts(mr_archive *archive, const char *name, const char *root,
                       const char *const *parts)
{
    MR_EACH (const char, part, parts)
        mr_archive_add(
            archive, &(mr_archive_item){mr_format("%s/%s", name, part), root, part, .whole = true});
}

/* Those that it borrows from other repositories join its own, in place of objects/info. */
static int pack_objects(const mr_repository *repository, const char *own, const char *name,
                        mr_archive *archive)
{
    mr_list *parts = mr_list_new();
    mr_list_add(parts, "pack");
    for (int i = 0; i < 256; i++)
        mr_list_add(parts, mr_format("%02x", i));
    mr_archive_add(archive, &(mr_archive_item){name, own, "."});
    pack_parts(archive, name, own, mr_items(parts));

    mr_bytes counts;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("count-objects", "-v"), &counts, NULL));
    MR_EACH (const char, line, mr_items(mr_split(counts, '\n')))
        if (mr_after(line, "alternate: "))
            pack_parts(archive, name, mr_after(line, "alternate: "), mr_items(parts));
    return 0;
}

/* The path that an option of rev-parse gives, or NULL if there is none. */
static int ask_for_path(const mr_repository *repository, const char *option, const char **out)
{
    mr_bytes line;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("rev-parse", option), &line, NULL));
    const char *path = without_newline(line);
    *out = !*path ? NULL : *path == '/' ? path : mr_format("%s/%s", repository->folder, path);
    return 0;
}

int mr_repository_pack(const mr_repository *repository, const char *name, mr_archive *archive)
{
    /* A linked work tree shares most of its git folder with the main one. */
    const char *shared, *split_index;
    MR_TRY(ask_for_path(repository, "--git-common-dir", &shared));
    MR_TRY(ask_for_path(repository, "--shared-index-path", &split_index));
    pack_parts(archive, name, shared, shared_parts);
    pack_parts(archive, name, repository->git_dir, work_tree_parts);
    if (split_index)
        pack_parts(archive, name, repository->git_dir, MOOR_LIST(strrchr(split_index, '/') + 1));
    MR_TRY(pack_objects(repository, mr_format("%s/objects", shared), mr_format("%s/objects", name),
                        archive));
    return pack_settings(repository, name, archive);
}
