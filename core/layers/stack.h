/*
 * The home's store of layers.
 *
 * A *layer* is a folder that never changes. It has some of the parts of a sandbox, each in the form
 * that overlayfs takes for a lower folder (see tree.h). A *stack* is a list of layers, in a small
 * file. A sandbox's folder has the stack that lies under its own files, and the *cache* has stacks
 * by name, for later sandboxes to start from. A layer stays for as long as some stack names it.
 *
 *   HOME/layers/ID/          a layer, with its parts and the file `size`
 *   HOME/layers/cache/HASH   a stack, and a note from whoever kept it
 *   HOME/layers/downloads/   what a pull has fetched and not yet unpacked
 *   HOME/layers/lock         shared while a stack is written, and held alone by the collector
 *
 * A new layer is made in the folder of the sandbox that wants it, so what a killed host leaves goes
 * with that sandbox. These functions are for a task.
 */
#ifndef MR_LAYERS_STACK_H
#define MR_LAYERS_STACK_H

#include "base/text.h"

/* As paths in a sandbox's folder. In a layer, each has the last name of its path. */
#define MR_LAYER_PARTS MOOR_LIST("root", "workspace", "home", "state/baseline")

#define MR_STACK_FILE "layers"  /* in a sandbox's folder: the stack under it */
#define MR_FORKED_FILE "forked" /* there too: the stack that its last fork was given */

enum { MR_IMAGE_LAYERS_MAX = 128 };

typedef struct {
    const char *const *layers; /* their ids, lowest first */
    int64_t image;             /* how many of them are the image's */
    const char *boot;          /* or NULL: they may not be on the disk, so it holds for this boot */
    const char *origin;        /* or NULL: the file in the cache that a sandbox took it from */
    const char *source;        /* or NULL: in the cache, the folder that it is a copy of */
    mr_bytes note;
} mr_stack;

/* The store, as one sandbox uses it. */
typedef struct {
    const char *home, *folder; /* Moorage's, and the sandbox's */
    const char *tenant;        /* or NULL. No other tenant finds what this one keeps. */
} mr_layers;

const char *mr_layer_path(const char *home, const char *id);

/* The paths that one of the MR_LAYER_PARTS has in those layers that have it, highest first. */
mr_list *mr_stack_part(const char *home, const mr_stack *stack, const char *part);

/* These two block. A missing file is an empty stack; so is one from another boot. */
int mr_stack_read(const char *path, bool with_note, mr_stack *out);
int mr_layers_under(const char *folder, mr_stack *out);

/* It blocks. Whether it is a copy of a folder that has been removed. */
bool mr_stack_is_orphan(const mr_stack *stack);

/* It blocks. Whether its origin still has all its layers, so that none can be collected. */
bool mr_stack_is_cached(const char *home, const mr_stack *stack);

/* Until the current scope ends, another host that locks this name waits, and so repeats no work. */
int mr_layers_lock(const mr_layers *layers, const char *name);

/* Puts the stack that has this name under the sandbox, in place of its own. Or MOOR_NOT_FOUND. */
int mr_layers_take(const mr_layers *layers, const char *name, mr_bytes *note);

/* The same for the stack in a file. `*out` has no layers if there is none. */
int mr_layers_take_file(const mr_layers *layers, const char *path, mr_stack *out);

/* Takes from under the sandbox all but its image. */
int mr_layers_drop(const mr_layers *layers);

/* Gives an empty folder, in which to make the parts of a layer. */
int mr_layer_begin(const mr_layers *layers, const char **folder);

/* Makes that a layer: the top one of the sandbox's stack, or with `alone` the only one. */
int mr_layer_end(const mr_layers *layers, bool alone);

/* Says that all the sandbox's layers so far are its image. */
int mr_layers_end_image(const mr_layers *layers);

/*
 * Keeps the sandbox's stack in the cache. If it is to outlast a restart of the machine, this waits
 * until the whole file system has been synced. If the first line of its name is an absolute path,
 * it is kept only for as long as something is there.
 */
int mr_layers_keep(const mr_layers *layers, const char *name, mr_bytes note, bool is_lasting);

/*
 * Keeps only the lowest `count` layers, and neither syncs nor trims the cache. So they may be
 * called lasting only once mr_layers_keep() has synced them.
 */
int mr_layers_keep_lowest(const mr_layers *layers, const char *name, size_t count, bool is_lasting);

/* As mr_layers_keep(), in a file of the caller's, which goes when the machine restarts. */
int mr_layers_keep_file(const mr_layers *layers, const char *path, mr_bytes note);

/* Takes out of the cache every stack whose name is this one up to its first newline. */
int mr_layers_forget(const char *home, const char *subject);

/* The rest is for the store's own files. */

int mr_layers_lock_store(const char *home, bool alone);

/* collect.c */

/*
 * Trims the cache, and moves to the trash those of `ids`, or with NULL of all layers, that no stack
 * names.
 */
int mr_layers_collect(const char *home, const char *const *ids);

/* The same for all layers, in a home that may have none. It says how many went. */
int mr_layers_tidy(const char *home, size_t *count);

/* Moves a file or a tree to HOME/trash, where nothing uses it again. It blocks. */
int mr_move_to_trash(const char *home, const char *path);

/* fork.c */

/* Puts under the sandbox all that the one in `source` has, at the cost of what has changed. */
int mr_layers_fork(const mr_layers *layers, const char *source);

/* Copies the stack into the sandbox's own parts, and then does without it. */
int mr_layers_unfold(const mr_layers *layers);

/* A fork without overlays: copies all that the one in `source` has into this one's parts. */
int mr_layers_copy_parts(const mr_layers *layers, const char *source);

/* Makes the sandbox's own files a layer under it, which costs nothing. Nothing may run in it. */
int mr_layers_seal(const mr_layers *layers);

#endif
