#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/keeper.h"
#include "keeper/proc_stat.h"

/* Returns whether any could be killed. Their groups go too, to outrun a process that forks. */
static bool kill_children(void)
{
    DIR *proc = opendir("/proc");
    pid_t self = getpid();
    bool any = false;
    mr_proc_stat process;
    for (pid_t pid; proc && (pid = mr_proc_next(proc, &process));) {
        if (process.fields[MR_PROC_PARENT] != self)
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
