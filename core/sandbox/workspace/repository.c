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

/* The user's own settings apply, but not a GIT_INDEX_FILE or the like that the host inherited. */
static const char *const *git_environment(const mr_git_command *command)
{
    mr_list *env = mr_list_new();
    mr_list_extend(env, MOOR_LIST("GIT_ALLOW_PROTOCOL=", "GIT_OPTIONAL_LOCKS=0"));
    MR_EACH (const char, entry, environ) {
        const char *name = mr_map_name(entry);
        if (mr_contains(MOOR_LIST("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"), name) ||
            (command->as_user &&
             (!mr_after(name, "GIT_") || mr_after(name, "GIT_CONFIG_") ||
              mr_after(name, "GIT_AUTHOR_") || mr_after(name, "GIT_COMMITTER_"))))
            mr_list_add(env, mr_strdup(entry));
    }
    mr_list_extend(env, command->env);
    return mr_items(env);
}

static int run_host_git(const char *const *argv, const char *cwd, const mr_git_command *command,
                        moor_exec_result *result)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    moor_exec_options options = {.input = command->input.data,
                                 .input_size = command->input.size,
                                 .input_fd = command->input_fd};
    mr_command git = {argv, cwd, git_environment(command), options.input_size || options.input_fd};
    mr_process *process = NULL;
    MR_TRY(mr_child_start(&(mr_child){git, .empty_env = true}, &process));
    MR_WITHIN(result_scope);
    return mr_process_pour(process, &options, command->sink, result);
}

/*
 * Naming the git folder lets git read a repository of another user's. That is safe because no such
 * command runs a program from its configuration, once the monitor and fetching are off.
 */
int mr_repository_run(const mr_repository *repository, const mr_git_command *command,
                      mr_bytes *output)
{
    mr_list *argv = mr_list_new();
    mr_list_extend(argv, MOOR_LIST("git", "-c", "core.fsmonitor=", "-c", "core.quotePath=false"));
    if (!command->as_user)
        mr_list_extend(argv,
                       MOOR_LIST("--git-dir", repository->git_dir, "--work-tree", repository->top));
    mr_list_extend(argv, command->args);
    moor_exec_result result;
    const char *cwd = command->as_user ? repository->top : repository->folder;
    MR_TRY(run_host_git(mr_items(argv), cwd, command, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    if (command->yes)
        *command->yes = result.exit_code == 0;
    if (command->yes && result.exit_code == 1)
        return 0;
    return mr_expect_success(&result, mr_format("git %s in %s", command->args[0], cwd));
}

int mr_repository_ask(const mr_repository *repository, const char *const *args, mr_bytes *output,
                      bool *yes)
{
    return mr_repository_run(repository, &(mr_git_command){args, .yes = yes}, output);
}

static char *without_newline(mr_bytes line)
{
    return mr_memdup(line.data, line.size ? line.size - 1 : 0);
}

int mr_repository_ask_line(const mr_repository *repository, const char *const *args,
                           const char **line)
{
    mr_bytes output;
    MR_TRY(mr_repository_ask(repository, args, &output, &(bool){0}));
    *line = without_newline(output);
    return 0;
}

int mr_repository_head(const mr_repository *repository, const char **commit)
{
    return mr_repository_ask_line(repository, MOOR_LIST("rev-parse", "-q", "--verify", "HEAD"),
                                  commit);
}

int mr_repository_ask_path(const mr_repository *repository, const char *const *options,
                           const char **path)
{
    mr_list *args = mr_list_new();
    mr_list_add(args, "rev-parse");
    mr_list_extend(args, options);
    const char *line;
    MR_TRY(mr_repository_ask_line(repository, mr_items(args), &line));
    *path = !*line ? NULL : *line == '/' ? line : mr_format("%s/%s", repository->folder, line);
    return 0;
}

int mr_repository_settings(const mr_repository *repository, mr_list **out)
{
    mr_bytes settings;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("config", "--list", "-z"), &settings, NULL));
    *out = mr_split(settings, '\0');
    return 0;
}

static mr_list *filters_among(const mr_list *settings)
{
    mr_list *names = mr_list_new();
    MR_EACH (const char, setting, mr_items(settings)) {
        const char *rest = mr_after(mr_memdup(setting, strcspn(setting, "\n")), "filter.");
        const char *dot = rest ? strrchr(rest, '.') : NULL;
        const char *name = dot ? mr_memdup(rest, (size_t)(dot - rest)) : NULL;
        if (name && mr_contains(MOOR_LIST(".clean", ".process"), dot) &&
            !mr_contains(mr_items(names), name))
            mr_list_add(names, name);
    }
    return names;
}

int mr_repository_filters(const mr_repository *repository, mr_list **out)
{
    mr_list *settings;
    MR_TRY(mr_repository_settings(repository, &settings));
    *out = filters_among(settings);
    return 0;
}

int mr_repository_filtered_files(const mr_repository *repository, mr_bytes *out)
{
    mr_list *filters, *args = mr_list_new();
    MR_TRY(mr_repository_filters(repository, &filters));
    *out = (mr_bytes){"", 0};
    mr_list_extend(args, MOOR_LIST("ls-files", "-z", "--"));
    MR_EACH (const char, name, mr_items(filters))
        mr_list_add(args, mr_format(":(attr:filter=%s)", name));
    return filters->count ? mr_repository_ask(repository, mr_items(args), out, NULL) : 0;
}

int mr_repository_skipped_files(const mr_repository *repository, mr_bytes *out)
{
    mr_bytes entries;
    mr_buf *names = mr_buf_new();
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("ls-files", "-z", "-t"), &entries, NULL));
    MR_EACH (const char, entry, mr_items(mr_split(entries, '\0')))
        if (mr_after(entry, "S "))
            mr_buf_printf(names, "%s%c", mr_after(entry, "S "), 0);
    *out = mr_buf_bytes(names);
    return 0;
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
    MR_TRY(run_host_git(MOOR_LIST("git", "rev-parse", "--resolve-git-dir", dot_git), "/",
                        &(mr_git_command){0}, &result));
    if (result.exit_code == 0)
        *out = new_repository(without_newline((mr_bytes){result.out, result.out_size}), folder);
    return 0;
}

/* Unlike `git init`, writing the same bytes in place does not disturb a racing host. */
static int write_in_place(const char *path, const char *text)
{
    int fd = *mr_own_fd(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    return fd < 0 ? mr_fail_errno("cannot write %s", path) : mr_write(fd, mr_text(text));
}

int mr_repository_blank(const char *home, const char *folder, mr_repository **out)
{
    const char *git_dir = mr_format("%s/blank.git", home);
    *out = new_repository(git_dir, folder);
    MR_SCOPE;
    MR_TRY(mr_make_folders(mr_format("%s/objects", git_dir)));
    MR_TRY(mr_make_folders(mr_format("%s/refs", git_dir)));
    MR_TRY(mr_make_folders(mr_format("%s/info", git_dir)));
    MR_TRY(write_in_place(mr_format("%s/info/attributes", git_dir),
                          "* -text -filter -ident !eol !working-tree-encoding\n"));
    return write_in_place(mr_format("%s/HEAD", git_dir), "ref: refs/heads/main\n");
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
    mr_list *filters = filters_among(settings);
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
    mr_archive_add(archive, &(mr_archive_item){.name = mr_format("%s/config", name),
                                               .content = mr_buf_bytes(config)});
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
    MR_TRY(mr_repository_ask_path(repository, MOOR_LIST("--git-common-dir"), &shared));
    MR_TRY(mr_repository_ask_path(repository, MOOR_LIST("--shared-index-path"), &split_index));
    pack_parts(archive, name, shared, shared_parts);
    pack_parts(archive, name, repository->git_dir, work_tree_parts);
    if (split_index)
        pack_parts(archive, name, repository->git_dir, MOOR_LIST(strrchr(split_index, '/') + 1));
    mr_list *settings;
    MR_TRY(mr_repository_settings(repository, &settings));
    MR_TRY(mr_history_pack(repository, name, scratch, is_partial_clone(settings), archive));
    pack_settings(settings, name, archive);
    return 0;
}
