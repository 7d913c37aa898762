/* Programs of the host, such as git and ssh. */
#ifndef MR_IO_CHILD_H
#define MR_IO_CHILD_H

#include "io/process.h"

enum { MR_CHILD_FDS_MAX = 8 };

typedef struct {
    mr_command command;  /* its `env` is added to the host's; `detach` is not offered */
    bool empty_env;      /* it gets `env` alone */
    const char *program; /* what to run in place of argv[0] */
    const int *fds;      /* given to it as 3, 4, ... */
    size_t fd_count;
    bool spares_group; /* a kill takes it alone, and not what it started */
} mr_child;

/* It leads a session of its own, whose process group stands for its tree. */
int mr_child_start(const mr_child *child, mr_process **out);

/* Runs it to its end. `options` may be NULL; its `cwd` and `env` apply. */
int mr_child_run(const char *const *argv, const moor_exec_options *options,
                 moor_exec_result *result);

/* The path of a program on the host's PATH, or NULL. */
const char *mr_which(const char *name);

#endif
