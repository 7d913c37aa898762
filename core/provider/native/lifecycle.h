/* The host's side of keeper/lifecycle.h, for the sandbox in a folder. */
#ifndef MR_PROVIDER_NATIVE_LIFECYCLE_H
#define MR_PROVIDER_NATIVE_LIFECYCLE_H

#include "interface/provider.h"
#include "keeper/lifecycle.h"

#define MR_LIFECYCLE_FILE "life"

#define MR_FILLED_DISK                                                                             \
    "the sandbox was stopped for filling the disk; run a command in it that deletes files, or "    \
    "remove it"
#define MR_FILLED_DISK_BEFORE                                                                      \
    "the sandbox was stopped for filling the disk, and a later call has started it again; the "    \
    "disk is still full, so delete files in it, or remove it"

/* Before the first keeper starts. It blocks. */
int mr_lifecycle_create(const char *folder, const moor_sandbox_spec *spec);

/* MOOR_NOT_FOUND if its time to live has run out. */
int mr_lifecycle_read(const char *folder, mr_lifecycle *lifecycle);

int mr_lifecycle_status(const char *folder, mr_box_state *state);

/* Has a keeper that is running carry out the order. */
int mr_lifecycle_send(const char *folder, mr_lifecycle_order order);

#endif
