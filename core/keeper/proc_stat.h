/* What /proc/PID/stat says. It is all here because the keeper and the library each need it. */
#ifndef MR_KEEPER_PROC_STAT_H
#define MR_KEEPER_PROC_STAT_H

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields, as proc(5) numbers them. The user's time is the first of four, in ticks. */
enum { MR_PROC_PARENT = 4, MR_PROC_SESSION = 6, MR_PROC_USER_TIME = 14, MR_PROC_STARTED = 22 };

typedef struct {
    char state;
    long long fields[MR_PROC_STARTED + 1];
} mr_proc_stat;

/* False once the process has gone. Its name may hold anything, so the last ")" ends that. */
static inline bool mr_proc_stat_read(int fd, mr_proc_stat *out)
{
    char text[1024];
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < 4)
        return false;
    *out = (mr_proc_stat){.state = at[2]};
    at += 3;
    for (int field = MR_PROC_PARENT; field <= MR_PROC_STARTED; field++)
        out->fields[field] = strtoll(at, &at, 10);
    return true;
}

/* The next process in the open folder /proc, or 0 at its end. One that has gone is passed over. */
static inline pid_t mr_proc_next(DIR *proc, mr_proc_stat *out)
{
    for (struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
        int fd = pid > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (fd < 0)
            continue;
        bool found = mr_proc_stat_read(fd, out);
        close(fd);
        if (found)
            return pid;
    }
    return 0;
}

#endif
