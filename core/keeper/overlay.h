/*
 * A sandbox on overlayfs, and what keeps its programs from noticing.
 *
 * overlayfs refuses to rename a folder that a lower layer has, unless it may write redirects, which
 * it may only for the machine's root. So each rename in the sandbox waits for the keeper, which
 * first puts in such a folder's place an equal one that is wholly in the upper layer.
 */
#ifndef MR_KEEPER_OVERLAY_H
#define MR_KEEPER_OVERLAY_H

#include <stdbool.h>

/* overlay.c */

/* Enters a mount namespace of its own: for an ordinary user, in a user namespace. */
bool mr_keeper_own_mounts(void);

/*
 * Covers the folder of each leading `--overlay` with an overlay whose upper folder it is. Those
 * folders stay open, from MR_KEEPER_FIRST_UPPER_FD on.
 */
bool mr_keeper_mount_layers(char ***args);

int mr_keeper_try_overlay(char **args);

bool mr_is_on_overlay(const char *path);

/* renames.c */

/*
 * Starts the thread that sees to the renames of this one, and of all that it starts. That thread
 * keeps the caller's capabilities. False, with errno set, if it cannot.
 */
bool mr_renames_watch(void);

/* copy_up.c */

/*
 * The file `note` exists while a folder is being replaced. If it does now, this puts back what an
 * earlier keeper left half done in `folders`.
 */
void mr_copy_up_begin(const char *note, char **folders);

/* False for a folder that can surely be renamed as it is, and for all that is no folder. */
bool mr_copy_up_may_be_needed(int parent, const char *name);

/* Makes that folder one that can be renamed. Returns an errno, and then it has lost nothing. */
int mr_copy_up(int parent, const char *name);

/* For the keeper's first thread. While this is on, every file is at its own path. */
void mr_copy_up_hold(bool on);

#endif
