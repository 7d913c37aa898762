/* The filters on a sandbox's system calls. Each is for the calling thread and all that it starts.
 */
#ifndef MR_KEEPER_SECCOMP_H
#define MR_KEEPER_SECCOMP_H

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

/* Closes the parts of the kernel that no sandbox may reach. False, with errno set, if it cannot. */
bool mr_filter_calls(void);

/* Has those calls report success which give a file or a process to another user. */
bool mr_filter_as_root(void);

/* Has each rename wait for an answer on the descriptor that this returns. Or -1. */
int mr_filter_renames(void);

typedef struct {
    int start; /* a descriptor of the caller's, or AT_FDCWD */
    uint64_t address;
} mr_call_path;

typedef struct {
    mr_call_path from, to;
    bool is_exchange;
} mr_rename_call;

mr_rename_call mr_rename_call_read(const struct seccomp_data *call);

#endif
