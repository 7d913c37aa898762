#include "sandbox/workspace/repository.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"

bool mr_is_object_id(const char *text)
{
    size_t size = text ? strspn(text, "0123456789abcdef") : 0;
    return (size == 40 || size == 64) && !text[size];
}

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

int mr_repository_resolve(const mr_repository *repository, const char *name, const char **id)
{
    return mr_repository_ask_line(repository, MOOR_LIST("rev-parse", "-q", "--verify", name), id);
}

int mr_repository_ask_path(const mr_repository *repository, const char *option, const char *name,
                           const char **path)
{
    const char *line;
    MR_TRY(mr_repository_ask_line(repository, MOOR_LIST("rev-parse", option, name), &line));
    *path = !*line ? NULL : *line == '/' ? line : mr_format("%s/%s", repository->folder, line);
    return 0;
}

int mr_repository_list(const mr_repository *repository, const char *const *args, mr_list **out)
{
    mr_bytes output;
    MR_TRY(mr_repository_ask(repository, args, &output, NULL));
    *out = mr_split(output, '\0');
    return 0;
}

int mr_repository_settings(const mr_repository *repository, mr_list **out)
{
    return mr_repository_list(repository, MOOR_LIST("config", "--list", "-z"), out);
}

mr_list *mr_filters_among(const mr_list *settings)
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

int mr_repository_filtered_files(const mr_repository *repository, mr_bytes *out)
{
    mr_list *settings;
    MR_TRY(mr_repository_settings(repository, &settings));
    mr_list *filters = mr_filters_among(settings), *args = mr_list_new();
    *out = (mr_bytes){"", 0};
    mr_list_extend(args, MOOR_LIST("ls-files", "-z", "--"));
    MR_EACH (const char, name, mr_items(filters))
        mr_list_add(args, mr_format(":(attr:filter=%s)", name));
    return filters->count ? mr_repository_ask(repository, mr_items(args), out, NULL) : 0;
}

int mr_repository_skipped_files(const mr_repository *repository, mr_bytes *out)
{
    mr_list *entries;
    mr_buf *names = mr_buf_new();
    MR_TRY(mr_repository_list(repository, MOOR_LIST("ls-files", "-z", "-t"), &entries));
    MR_EACH (const char, entry, mr_items(entries))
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
