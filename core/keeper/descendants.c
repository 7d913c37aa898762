#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/keeper.h"

static pid_t parent_of(pid_t pid)
{
    char path[32], stat[256];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, stat, sizeof stat - 1);
    close(fd);
    stat[size < 0 ? 0 : size] = '\0';

    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    const char *name_end = strrchr(stat, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* Returns whether any could be killed. Their groups go too, to outrun a process that forks. */
static bool kill_children(void)
{
    DIR *proc = opendir("/proc");
    pid_t self = getpid();
    bool any = false;
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || parent_of(pid) != self)
            continue;
        pid_t group = getpgid(pid);
        if (group > 1 && group != getpgrp())
            kill(-group, SIGKILL);
        any |= kill(pid, SIGKILL) == 0;
    }
    if (proc)
        closedir(proc);
    return any;
}

/* The children of each one killed become ours, so repeating reaches them all. */
void mr_keeper_kill_descendants(pid_t child, int *status)
{
    enum { PATIENCE = 20 }; /* for those that we may not kill, such as sudo's */
    for (int in_vain = 0; in_vain < PATIENCE;) {
        int ended_status;
        pid_t ended = waitpid(-1, &ended_status, WNOHANG);
        if (ended < 0)
            return;
        if (ended > 0 && ended == child)
            *status = ended_status;
        if (ended == 0) {
            in_vain += !kill_children();
            usleep(500);
        }
    }
}
