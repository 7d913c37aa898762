#include "keeper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gateway/gateway.h"
#include "keeper/disk_reserve.h"
#include "keeper/full_disk.h"
#include "keeper/lifecycle.h"
#include "keeper/overlay.h"
#include "keeper/wire.h"

int mr_keeper_complain(const char *what)
{
    fprintf(stderr, MR_KEEPER_NAME ": %s: %s\n", what, strerror(errno));
    return 1;
}

bool mr_keeper_take_flag(char ***args, const char *name)
{
    bool is_there = **args && strcmp(**args, name) == 0;
    *args += is_there;
    return is_there;
}

const char *mr_keeper_take_option(char ***args, const char *name)
{
    return **args && (*args)[1] && mr_keeper_take_flag(args, name) ? *(*args)++ : NULL;
}

/* A worker opens paths that the sandbox chose, which may lead through /proc/self/fd. */
static int keep_only_connection(int connection)
{
    dup3(connection, MR_KEEPER_REQUEST_FD, O_CLOEXEC);
    close(connection);
    if (syscall(SYS_close_range, MR_KEEPER_REQUEST_FD + 1, ~0U, 0) < 0)
        for (int fd = MR_KEEPER_REQUEST_FD + 1; fd < FD_SETSIZE; fd++)
            close(fd);
    return MR_KEEPER_REQUEST_FD;
}

static void start_worker(void)
{
    int connection = accept4(MR_KEEPER_REQUEST_FD, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return;
    pid_t worker = fork();
    if (worker < 0)
        mr_frame_send(connection, (mr_frame){.type = MR_WIRE_FAILED, .value = errno}, NULL, 0);
    if (worker == 0) {
        mr_keeper_work(keep_only_connection(connection));
        _exit(0);
    }
    close(connection);
}

static int stop_sandbox(void)
{
    /* The host learns that we are done when our exit closes this. */
    accept4(MR_KEEPER_STOP_FD, NULL, NULL, SOCK_CLOEXEC);
    close(MR_KEEPER_REQUEST_FD);
    if (getpid() == 1)
        kill(-1, SIGKILL); /* as init of the sandbox's own pid namespace */
    mr_keeper_kill_descendants(0, NULL);
    mr_copy_up_hold(true);
    mr_reserve_draw(MR_KEEPER_RESERVE_FD); /* only now, when the sandbox cannot take it */
    return 0;
}

int mr_keeper_serve(char **folders, int overlays)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return mr_keeper_complain("/dev/null");
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    close(null);
    close(MR_KEEPER_IMAGE_FD);
    umask(022);
    signal(SIGCHLD, SIG_IGN);
    prctl(PR_SET_NAME, MR_KEEPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_DUMPABLE, 0); /* so that commands cannot trace it or take its sockets */

    mr_lifecycle_begin();
    mr_disk_begin(folders, overlays);
    for (int timeout; mr_lifecycle_go_on(&timeout);) {
        struct pollfd fds[] = {{MR_KEEPER_STOP_FD, POLLIN, 0},
                               {MR_KEEPER_REQUEST_FD, POLLIN, 0},
                               {MR_KEEPER_LIFECYCLE_FD, POLLIN, 0}};
        poll(fds, sizeof fds / sizeof *fds, timeout);
        if (fds[0].revents)
            break;
        if (fds[1].revents)
            start_worker();
        if (fds[2].revents)
            mr_lifecycle_take_order();
    }
    return stop_sandbox();
}

bool mr_keeper_is_named(const char *argv0)
{
    return strcmp(argv0, MR_KEEPER_NAME) == 0 || strcmp(argv0, MR_KEEPER_PATH) == 0;
}

int mr_keeper_main(int argc, char **argv)
{
    if (argc >= 2 && strcmp(argv[1], "launch") == 0)
        return mr_keeper_launch(argv + 2);
    if (argc >= 2 && strcmp(argv[1], "serve") == 0) {
        int overlays;
        char **folders = mr_keeper_confine(argv + 2, &overlays);
        return folders ? mr_keeper_serve(folders, overlays) : 1;
    }
    if (argc >= 2 && strcmp(argv[1], "try") == 0)
        return mr_keeper_try_overlay(argv + 2);
    if (argc >= 3 && strcmp(argv[1], "gateway") == 0)
        return mr_keeper_join_cgroups(argv + 3) ? mr_gateway_main(argv[2]) : 1;
    fputs(MR_KEEPER_NAME " is started by Moorage, not by hand\n", stderr);
    return 2;
}
