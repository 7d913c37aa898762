/* moorage attend, and the processes that a command leaves in the background. */
#include "background.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

int attend_command(moor_client *client, const arguments *args)
{
    moor_session *session;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error = moor_session_attend(session, NULL);
    moor_session_close(session);
    return conclude(args, error);
}

static const char *absolute(const char *path)
{
    char here[PATH_MAX];
    return !*path || *path == '/' || !getcwd(here, sizeof here) ? path
                                                                : format("%s/%s", here, path);
}

static const char *each_absolute(const char *paths)
{
    const char *colon = strchr(paths, ':');
    if (!colon)
        return absolute(paths);
    return format("%s:%s", absolute(format("%.*s", (int)(colon - paths), paths)),
                  each_absolute(colon + 1));
}

/* The same variable, for a process in another folder. */
static const char *anchored(const char *entry)
{
    static const struct {
        const char *start;
        const char *(*convert)(const char *);
    } paths[] = {
        {"MOORAGE_HOME=", absolute},   {"MOORAGE_STORE=sqlite:", absolute},
        {"MOORAGE_KEEPER=", absolute}, {"MOORAGE_CA_FILE=", absolute},
        {"SSL_CERT_FILE=", absolute},  {"DOCKER_CERT_PATH=", absolute},
        {"DOCKER_CONFIG=", absolute},  {"KUBECONFIG=", each_absolute},
    };
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        size_t size = strlen(paths[i].start);
        if (!strncmp(entry, paths[i].start, size))
            return format("%s%s", paths[i].start, paths[i].convert(entry + size));
    }
    return entry;
}

/* A store's URL may hold a password, so it is kept off the command line. */
static const char **host_environment(const char *store)
{
    static const char store_entry[] = "MOORAGE_STORE=";
    size_t count = 0;
    while (environ[count])
        count++;
    const char **env = new_list(count + 1), **next = env;
    if (store)
        *next++ = anchored(format("%s%s", store_entry, store));
    for (size_t i = 0; i < count; i++)
        if (!store || strncmp(environ[i], store_entry, strlen(store_entry)) != 0)
            *next++ = anchored(environ[i]);
    return env;
}

/* By its real path where it still has one, so that `ps` shows its name. */
static const char *own_program(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    return path ? keep(path) : "/proc/self/exe";
}

/* It keeps no terminal, pipe or folder, so nothing that waits for this command waits for it. */
static int spawn_apart(const char *program, const char *const *argv, const char *const *env,
                       int input)
{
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
    int problem = posix_spawn_file_actions_addchdir_np(&plan, "/");
    if (!problem && input >= 0)
        problem = posix_spawn_file_actions_adddup2(&plan, input, STDIN_FILENO);
    for (int fd = input >= 0 ? STDOUT_FILENO : STDIN_FILENO; fd <= STDERR_FILENO && !problem; fd++)
        problem = posix_spawn_file_actions_addopen(&plan, fd, "/dev/null", O_RDWR, 0);
    if (!problem)
        problem = posix_spawn_file_actions_addclosefrom_np(&plan, STDERR_FILENO + 1);
    if (!problem)
        problem = posix_spawn(&(pid_t){0}, program, &plan, &attributes, (char *const *)argv,
                              (char *const *)env);
    posix_spawn_file_actions_destroy(&plan);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

int leave_host(const arguments *args, const char *session)
{
    int problem = spawn_apart(own_program(), MOOR_LIST("moorage", "attend", "--", session),
                              host_environment(text_option(args, OPT_STORE)), -1);
    if (problem)
        print(stderr, YELLOW,
              "Cannot leave a host in the background: %s. The agent works on, but its rules and "
              "queued prompts wait until you run: %s\n",
              strerror(problem), suggest(args, "attend", session));
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A time to live would take the sandbox's changes with it, and runs on while a laptop sleeps. */
int leave_heir(const arguments *args, const char *sandbox)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    const char *const *argv = MOOR_LIST("sh", "-c", "read -r _ || exec \"$@\"", "sh", own_program(),
                                        "sandbox", "rm", "--if-unchanged", sandbox);
    spawn_apart("/bin/sh", argv, host_environment(text_option(args, OPT_STORE)), ends[1]);
    close(ends[1]);
    return ends[0];
}

void dismiss_heir(int heir)
{
    if (heir < 0)
        return;
    send(heir, "\n", 1, MSG_NOSIGNAL);
    close(heir);
}
