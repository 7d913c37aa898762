/* Putting layers under a bubblewrap sandbox: see layers/stack.h. */
#ifndef MR_PROVIDER_NATIVE_LAYERS_H
#define MR_PROVIDER_NATIVE_LAYERS_H

#include "layers/stack.h"
#include "provider/native/native.h"

extern const mr_layer_methods mr_native_layers;

/* The store of the home that has this sandbox's folder. */
mr_layers mr_native_layers_of(const char *folder, const char *tenant);

/* MOOR_UNSUPPORTED, with the reason, unless a sandbox in this folder can be on overlays. */
int mr_overlays_check(const char *folder);

/* Gives a new sandbox, whose keeper has not started, the files of the one in `source`. */
int mr_native_fork(const char *folder, const char *source, const char *tenant);

/* It blocks. Has the launcher mount the sandbox's layers under each of its parts that they have. */
int mr_overlays_plan(mr_keeper_plan *keeper);

/* trash.c: a large tree takes a while to delete, so a process that outlives the host does that. */

/* Deletes a sandbox's folder, and the layers that nothing else needs. */
int mr_native_discard(const char *folder);

/* Sees to what is in the home's trash, unless another host has. */
int mr_trash_empty(const char *home);

#endif
