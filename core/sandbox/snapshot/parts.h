/*
 * The folders of a sandbox that a snapshot or a fork carries. Each has a name that is the same on
 * every provider, and a portable path starts with one: workspace/src, home/.config, baseline.
 */
#ifndef MR_SANDBOX_SNAPSHOT_PARTS_H
#define MR_SANDBOX_SNAPSHOT_PARTS_H

#include "archive/tar.h"
#include "sandbox/sandbox.h"

enum { MR_PART_WORKSPACE, MR_PART_HOME, MR_PART_BASELINE, MR_PART_COUNT };

typedef struct {
    const mr_sandbox *sandbox;
    const char *name, *folder;
    bool shared;     /* it is a mount of the host's, so all of it is spared */
    mr_list *spared; /* paths in it that are never read, removed or written: mounts, and logins */
    mr_list *chosen; /* paths in it to work on; "" is all of it */
} mr_part;

/* In the current scope. `paths` are as a user writes them; with none, everything is chosen. */
int mr_parts_find(const mr_sandbox *sandbox, const char *const *paths, bool spare_logins,
                  mr_part parts[MR_PART_COUNT]);

/* MOOR_UNSUPPORTED if the workspace is chosen, but is a folder of the host's. */
int mr_parts_check_own(const mr_part parts[MR_PART_COUNT]);

/* A path of the user's, in a form that means the same in any sandbox. */
int mr_parts_portable_path(const mr_sandbox *sandbox, const char *path, const char **out);

/* Shows `visit` each entry that is chosen, named from the part's folder. */
typedef int (*mr_entry_visitor)(void *self, const mr_tar_entry *entry, mr_source content);
int mr_part_read(const mr_part *part, mr_entry_visitor visit, void *self);

/* Removes what is chosen, or one path, but for what is spared. */
int mr_part_clear(const mr_part *part);
int mr_part_clear_path(const mr_part *part, const char *path);

bool mr_part_spares(const mr_part *part, const char *name);

/* The part that a name starts with, which is taken off it; or NULL. */
const mr_part *mr_parts_locate(const mr_part parts[MR_PART_COUNT], const char **name);

/* A pattern for find or tar that matches only this path. */
const char *mr_pattern_for(const char *path);

/* Puts entries in a part. It belongs to the current scope. mr_part_write() is a visitor. */
typedef struct mr_part_writer mr_part_writer;
mr_part_writer *mr_part_writer_new(const mr_part *part);
int mr_part_write(void *writer, const mr_tar_entry *entry, mr_source content);
int mr_part_change_mode(mr_part_writer *writer, const mr_tar_entry *folder); /* if it existed */
int mr_part_writer_end(mr_part_writer *writer);

#endif
