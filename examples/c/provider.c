/* A provider whose sandboxes are folders. Moorage builds the rest on these three methods. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugins.h"

/* Commands get a clean environment, with a variable by which destroy finds them. */
static const char enter[] =
    "cd \"$0/workspace\" && exec env -i HOME=\"$0/home\" SANDBOX=\"$0\" "
    "PATH=/usr/local/bin:/usr/bin:/bin \"$@\"";
static const char make[] = "mkdir -p \"$0/workspace\" \"$0/home\" \"$0/state\"";
static const char end[] =
    "while found=$(grep -lsxzF \"SANDBOX=$0\" /proc/[0-9]*/environ); [ -n \"$found\" ]; do\n"
    "    kill -9 $(echo \"$found\" | cut -d/ -f3)\n"
    "done\n"
    "rm -rf \"$0\"";

static char *join(const char *folder, const char *name)
{
    size_t size = (folder ? strlen(folder) : 0) + strlen(name) + 2;
    char *path = folder ? moor_plugin_alloc(size) : NULL;
    if (path)
        snprintf(path, size, "%s/%s", folder, name);
    return path;
}

static bool read_all(int fd, const char **data, size_t *size)
{
    struct stat status;
    char *copy = fstat(fd, &status) == 0 ? moor_plugin_alloc((size_t)status.st_size + 1) : NULL;
    if (!copy)
        return false;
    *data = copy;
    *size = (size_t)status.st_size;
    return pread(fd, copy, *size, 0) == status.st_size;
}

static bool spawn_and_wait(const char **argv, const int stdio[3], int64_t *exit_code)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, stdio[fd], fd);
    int error = posix_spawnp(&pid, argv[0], &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
        errno = error;
        return false;
    }
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return false;
    *exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

/* Runs `script` with `folder` as $0. Its stdio is files, which a detached child cannot hold up. */
static int shell(const char *script, const char *folder, const moor_command *command,
                 moor_command_result *result)
{
    size_t count = 0;
    while (command->argv[count])
        count++;
    const char **argv = moor_plugin_alloc((count + 5) * sizeof *argv);
    if (!argv || !folder)
        return moor_plugin_fail(MOOR_NO_MEMORY, "out of memory");
    memcpy(argv, MOOR_LIST("sh", "-c", script, folder), 4 * sizeof *argv);
    memcpy(argv + 4, command->argv, count * sizeof *argv);

    int stdio[3];
    for (int fd = 0; fd < 3; fd++)
        stdio[fd] = memfd_create("stdio", MFD_CLOEXEC);
    ssize_t size = (ssize_t)command->input_size;
    bool ran = (!size || pwrite(stdio[0], command->input, (size_t)size, 0) == size) &&
               spawn_and_wait(argv, stdio, &result->exit_code) &&
               read_all(stdio[1], &result->out, &result->out_size) &&
               read_all(stdio[2], &result->err, &result->err_size);
    int code = ran ? 0 : moor_plugin_fail(MOOR_IO, strerror(errno));
    for (int fd = 0; fd < 3; fd++)
        close(stdio[fd]);
    return code;
}

static int manage(const char *script, const char *folder)
{
    moor_command_result result = {0};
    int code = shell(script, folder, MOOR_INIT(moor_command, .argv = MOOR_LIST(NULL)), &result);
    return code || !result.exit_code ? code : moor_plugin_fail(MOOR_IO, result.err);
}

static int create(void *root, const moor_sandbox_spec *spec, moor_sandbox_layout *layout)
{
    if (spec->mounts && spec->mounts[0])
        return moor_plugin_fail(MOOR_UNSUPPORTED, "a folder cannot have mounts");
    if (spec->network == MOOR_NETWORK_NONE)
        return moor_plugin_fail(MOOR_UNSUPPORTED, "a folder cannot be cut off from the network");
    const char *folder = join(root, spec->id);
    layout->workspace = join(folder, "workspace");
    layout->home = join(folder, "home");
    layout->state = join(folder, "state");
    layout->network = MOOR_NETWORK_HOST;
    return manage(make, folder);
}

static int destroy(void *root, const moor_sandbox_ref *sandbox)
{
    return manage(end, join(root, sandbox->id));
}

static int run(void *root, const moor_command *command, moor_command_result *result)
{
    const char *folder = join(root, command->sandbox->id);
    if (folder && access(folder, F_OK) != 0)
        return moor_plugin_fail(MOOR_NOT_FOUND, "the sandbox's folder is gone");
    return shell(enter, folder, command, result);
}

moor_provider folder_provider(const char *root)
{
    return *MOOR_INIT(moor_provider, .self = (void *)root, .create = create, .destroy = destroy,
                      .run = run);
}
