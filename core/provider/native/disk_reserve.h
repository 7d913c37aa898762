/* The host's side of keeper/disk_reserve.h. */
#ifndef MR_PROVIDER_NATIVE_DISK_RESERVE_H
#define MR_PROVIDER_NATIVE_DISK_RESERVE_H

#include <stdbool.h>

/* Refills the reserve if there is room, and returns it for the current scope, or -1. It blocks. */
int mr_home_keep_reserve(const char *home);

/* Whether the disk is full, and the reserve could help. */
bool mr_home_needs_room(const char *home);

/* If so, draws on it. This is for a task, and fails only if that is cancelled. */
int mr_home_make_room(const char *home);

#endif
