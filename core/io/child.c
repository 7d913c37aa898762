#include "io/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/fd.h"

typedef struct {
    mr_piped_process piped;
    pid_t pid; /* 0 once it has been waited for */
    bool spares_group;
} child_process;

static int collect_child(mr_piped_process *piped)
{
    child_process *child = MR_OWNER(piped, child_process, piped);
    /* In a host that ignores SIGCHLD the status is lost, and counts as success. */
    int status = 0;
    waitpid(child->pid, &status, 0);
    child->pid = 0;
    mr_process_set_status(&piped->process, status);
    return 0;
}

static int kill_child(mr_process *process)
{
    child_process *child = MR_OWNER(process, child_process, piped.process);
    if (child->pid)
        kill(child->spares_group ? child->pid : -child->pid, SIGKILL);
    return 0;
}

static void release_child(void *resource)
{
    child_process *child = resource;
    kill_child(&child->piped.process);
    if (child->pid)
        collect_child(&child->piped);
    mr_close(&child->piped.exit_fd);
}

static char *const *child_environment(const mr_child *child)
{
    mr_list *env = mr_list_new();
    if (!child->empty_env)
        MR_EACH (const char, entry, environ)
            if (!mr_map_get(child->command.env, mr_map_name(entry)))
                mr_list_add(env, mr_strdup(entry));
    for (const char *const *rest = child->command.env; rest && *rest; rest++)
        if (!mr_map_get(rest + 1, mr_map_name(*rest)))
            mr_list_add(env, *rest);
    return mr_items(env);
}

/* Each descriptor first moves above them all, so that none is overwritten before its turn. */
static int plan_descriptors(posix_spawn_file_actions_t *plan, const int *fds, int count)
{
    int above = count;
    for (int i = 0; i < count; i++)
        above = MR_MAX(above, fds[i] + 1);
    int problem = 0;
    for (int i = 0; i < count && !problem; i++)
        problem = posix_spawn_file_actions_adddup2(plan, fds[i], above + i);
    for (int i = 0; i < count && !problem; i++)
        problem = posix_spawn_file_actions_adddup2(plan, above + i, i);
    return problem ? problem : posix_spawn_file_actions_addclosefrom_np(plan, count);
}

/* Returns an errno. */
static int spawn(const mr_child *child, const int *fds, char *const *env, pid_t *pid)
{
    const mr_command *command = &child->command;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t plan;
    posix_spawn_file_actions_init(&plan);
    int problem = plan_descriptors(&plan, fds, 3 + (int)child->fd_count);
    if (!problem && command->cwd)
        problem = posix_spawn_file_actions_addchdir_np(&plan, command->cwd);
    if (!problem)
        problem = posix_spawnp(pid, child->program ? child->program : command->argv[0], &plan,
                               &attributes, (char *const *)command->argv, env);
    posix_spawn_file_actions_destroy(&plan);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

static int start_with_pipes(const mr_child *child, child_process *process)
{
    MR_SCOPE;
    int *ours[3] = {process->piped.input, process->piped.output[0], process->piped.output[1]};
    int fds[3 + MR_CHILD_FDS_MAX];
    for (int i = 0; i < 3; i++) {
        int *ends[2], our_end = i == 0;
        MR_TRY(mr_pipe(ends, our_end));
        fds[i] = *ends[!our_end];
        *ours[i] = *ends[our_end];
        *ends[our_end] = -1;
    }
    for (size_t i = 0; i < child->fd_count; i++)
        fds[3 + i] = child->fds[i];

    pid_t pid = 0;
    errno = spawn(child, fds, child_environment(child), &pid);
    if (errno)
        return mr_fail_errno("cannot run %s", child->command.argv[0]);
    process->pid = pid;
    return 0;
}

int mr_child_start(const mr_child *child, mr_process **out)
{
    child_process *process = MR_NEW(child_process);
    mr_piped_process *piped = &process->piped;
    mr_piped_process_init(piped);
    piped->process.kill = kill_child;
    piped->collect = collect_child;
    piped->exit_fd = -1;
    process->spares_group = child->spares_group;
    mr_defer(release_child, process);

    MR_TRY(start_with_pipes(child, process));
    if (!child->command.has_input)
        mr_close(piped->input);
    piped->exit_fd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    /* The host may have reaped it already; its pipe is then as good a sign. */
    if (piped->exit_fd < 0 && errno == ESRCH)
        piped->exit_fd = fcntl(*piped->output[0], F_DUPFD_CLOEXEC, 0);
    if (piped->exit_fd < 0)
        return mr_fail_errno("cannot watch %s", child->command.argv[0]);
    *out = &piped->process;
    return 0;
}

int mr_child_run(const char *const *argv, const moor_exec_options *options,
                 moor_exec_result *result)
{
    options = options ? options : MR_NEW(moor_exec_options);
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_child child = {.command = {argv, options->cwd, options->env,
                                  .has_input = options->input_size || options->input_fd}};
    mr_process *process = NULL;
    MR_TRY(mr_child_start(&child, &process));
    MR_WITHIN(result_scope);
    return mr_process_finish(process, options, result);
}

const char *mr_which(const char *name)
{
    MR_EACH (const char, folder, mr_items(mr_split(mr_text(mr_getenv("PATH")), ':'))) {
        const char *path = mr_format("%s/%s", folder, name);
        if (*folder == '/' && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}
