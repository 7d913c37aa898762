/*
 * A stash, a move or a switch of branch can take away the rule that hid a secret. So the host
 * remembers all that it has seen a folder's git ignore, and sends it only once git tracks it.
 */
#ifndef MR_SANDBOX_CHANGES_WITHHELD_H
#define MR_SANDBOX_CHANGES_WITHHELD_H

#include "sandbox/sandbox.h"
#include "sandbox/workspace/folder.h"

/* Replaces the list. Each path ends with a NUL, and a folder's with a slash before that. */
int mr_withheld_save(const mr_sandbox *sandbox, mr_bytes paths);

/* Adds what is ignored now, and gives the whole list. */
int mr_withheld_update(const mr_sandbox *sandbox, const mr_folder *folder,
                       const mr_listing *listing, mr_table **out);

/* The same, and takes from the listing what must not go in, which it names in `notes`. */
int mr_withhold(const mr_sandbox *sandbox, const mr_folder *folder, mr_listing *listing,
                mr_list *notes);

#endif
