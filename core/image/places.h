/*
 * Where the entries of a layer go, while changeset.c unpacks it. All of this blocks.
 *
 * The kernel follows no link here. Each name is resolved against a record of the folders that this
 * layer has made, so every path that the kernel is given leads through real folders, in this layer
 * and in each lower one that is asked.
 */
#ifndef MR_IMAGE_PLACES_H
#define MR_IMAGE_PLACES_H

#include "base/table.h"
#include "image/changeset.h"

enum { MR_ENTRY_BYTES = 4096 }; /* what one is taken to cost on the disk */

typedef struct mr_layer_folder {
    struct mr_layer_folder *parent;
    const char *path;
    int depth;
    mode_t mode;
    int64_t modified;
    const int *lowers; /* the layers whose folders merge with it, highest first; then -1 */
    bool is_opaque;    /* it hides what those have, at every depth */
    bool is_gone;      /* a later entry has replaced it */
} mr_layer_folder;

/* A name in a folder. */
typedef struct {
    mr_layer_folder *folder;
    const char *name;
} mr_place;

/* What the layers below show at a place. */
typedef struct {
    int layer; /* the one that has it, or -1 */
    struct stat status;
    int merged[MR_IMAGE_LAYERS_MAX + 1];
    size_t merged_count;
} mr_found_entry;

typedef struct {
    const mr_image_order *order;
    int root;
    mr_arena **arena;
    mr_list *folders, *deletions; /* of mr_layer_folder, each after its parent; and of mr_place */
    mr_table *folder_at, *deletion_at;
    int64_t entries, names, size, unchecked;
} mr_changeset;

/* For the two tables. */
const char *mr_place_key(mr_place place);

/* From the top of a layer. */
const char *mr_place_path(mr_place place);

/* Makes the folders on the way. Links are followed as they are inside, where nothing is above the
 * top. */
int mr_place_find(mr_changeset *self, const char *path, mr_place *out);

/* As overlayfs would look, were this layer not there. */
void mr_place_look_below(const mr_changeset *self, mr_place place, mr_found_entry *found);

/* What the image has at a place so far: this layer's, or else what that leaves visible. */
void mr_place_look_up(const mr_changeset *self, mr_place place, mr_found_entry *found);

/* In place of what was found there. It looks as the one below does, until an entry says otherwise.
 */
int mr_place_make_folder(mr_changeset *self, mr_place place, const mr_found_entry *found,
                         mr_layer_folder **out);

int mr_changeset_read_link(int layer, const char *path, const char **target);

/* These two fail past the limits on a layer, or if the disk is nearly full. */
int mr_changeset_count(mr_changeset *self, const char *path, int64_t size);
int mr_changeset_use_room(mr_changeset *self, int64_t bytes);

/* Fails as errno says. */
int mr_changeset_failed(const char *path);

#endif
