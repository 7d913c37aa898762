/*
 * One merge between a folder and a workspace, in either direction. It works on the bytes of files,
 * not on what git would store, so filters and encodings need no special case.
 */
#ifndef MR_SANDBOX_CHANGES_COMPARISON_H
#define MR_SANDBOX_CHANGES_COMPARISON_H

#include "base/table.h"
#include "sandbox/changes/baseline.h"

/* A file as git records it: 0100644, 0100755 or a link, and its content's id. Zero is no file. */
typedef struct {
    mode_t mode;
    const char *id;
} mr_version;

typedef enum { MR_FOLDER, MR_WORKSPACE } mr_side;

typedef struct mr_file {
    const char *path;
    mr_version base[2], now[2]; /* by side */
    const char *stamp;          /* of the folder's file, when it was read */

    bool is_changed;    /* by the source */
    mr_version carried; /* the target's base with the source's change: its next base */
    mr_version merged;  /* what the target is to have */
    bool conflict;      /* `merged` is then the target's own, unless it was forced */
    mr_version marked;  /* for a conflict in text: both, between markers */
    bool blocked;       /* it is to be a file where the target has a folder, or the reverse */
    const char *hazard; /* why the folder should not take it unasked, or NULL */
    bool held;          /* it stays out of this merge, and its bases stay as they are */
    bool has_moved;     /* on either side, and the other side's edits follow it */

    /* The file whose change it takes, since that one has moved here or cannot be merged. */
    const struct mr_file *stands_for;
} mr_file;

typedef struct {
    mr_baseline baseline;
    const mr_folder *folder; /* or NULL, if only the bases are compared */
    mr_side source, target;
    const char *trees[2], *tree_now; /* the bases' ids, and the workspace's */

    mr_list *files;    /* of mr_file: all that is known of */
    mr_table *by_path; /* the same */
    mr_list *changed;  /* those that the source has changed, and what stands in for any */

    mr_spool *spool;
    mr_table *blobs; /* content that is at hand, by id */
    mr_table *fresh; /* the ids of that which the sandbox may lack */
} mr_comparison;

static inline bool mr_same(mr_version a, mr_version b)
{
    return a.mode == b.mode && (!a.mode || mr_equal(a.id, b.id));
}

/* Whether the merge changes the target's file. */
static inline bool mr_is_written(const mr_comparison *comparison, const mr_file *file)
{
    return !file->held && !mr_same(file->merged, file->now[comparison->target]);
}

/* comparison.c: the workspace's side. All of these allocate in the current scope. */

int mr_comparison_new(const mr_baseline *baseline, const mr_folder *folder, mr_side source,
                      mr_comparison **out);

/* It adds one, with no versions, if there is none. */
mr_file *mr_comparison_file(mr_comparison *comparison, const char *path);

/* Takes a list of every file in a tree from a script's output, as unchanged on both sides. */
int mr_comparison_take_tree(mr_comparison *comparison, mr_bytes *output);

/* Learns the workspace's changes, and whatever it has in the way of the `wanted` paths. */
int mr_comparison_look(mr_comparison *comparison, const char *const *wanted);

/* Fills in `changed`. */
void mr_comparison_find_changes(mr_comparison *comparison);

/* Has the content of these versions at hand. */
int mr_comparison_fetch(mr_comparison *comparison, const mr_list *versions);
const mr_blob *mr_comparison_blob(const mr_comparison *comparison, mr_version version);

/* Keeps content that was made here, and gives its id. */
int mr_comparison_keep(mr_comparison *comparison, mr_bytes content, const char **id);

/* Adds a line to a list for `git update-index -z --index-info`. */
void mr_put_version(mr_buf *list, const char *path, mr_version version);

/* The next bases of the files that are not held, with the content that the sandbox lacks. */
int mr_comparison_pack(const mr_comparison *comparison, mr_parcel **out);

/* Sends such a parcel, which ends the merge. `output` is that of save.sh, and may be NULL. */
int mr_comparison_save(const mr_comparison *comparison, mr_parcel *parcel,
                       const mr_baseline_facts *known, mr_bytes *output);

/* What the merge changes in the target, and the conflicts, as a list of moor_merged_file. */
mr_list *mr_comparison_report(const mr_comparison *comparison);
moor_merged_file *mr_merged_file(const char *path, bool was_there, bool is_there);

/* merge.c */

typedef struct {
    mr_version base, ours, theirs;
} mr_three_versions;

/*
 * The folder's content must be at hand. Unless it is clean, `*merged` has conflict markers, or is
 * no file if they cannot be written.
 */
int mr_merge_versions(mr_comparison *comparison, mr_three_versions *versions, mr_version *merged,
                      bool *is_clean);

/* Works out `carried` for each changed file. */
int mr_merge_bases(mr_comparison *comparison);

/* Then works out `merged`, once the target's files are known. */
int mr_merge_files(mr_comparison *comparison);

/* moves.c: then resolves the conflicts that are only an edit to a file that has moved. */
int mr_merge_follow_moves(mr_comparison *comparison);

/* Gives each conflict markers, or else keeps the source's version beside it, at this path. */
void mr_merge_force(mr_comparison *comparison);
const char *mr_merge_twin_path(const mr_comparison *comparison, const char *path,
                               mr_version version);

/* Sets `blocked`, by what the merge would now do, and returns whether any file is. */
bool mr_merge_find_blocked(mr_comparison *comparison);

/* Adds a reason for what stands in the way: conflicts unless `force`, and files that are blocked.
 */
void mr_merge_objections(mr_comparison *comparison, bool force, mr_list *reasons);

/* Adds a reason if the folder is on another branch than the one that the sandbox knows. */
void mr_merge_check_branch(const mr_baseline_facts *known, const char *branch, const char *head,
                           mr_list *reasons);

/* And one if it holds another repository than the one that was copied. */
int mr_merge_check_repository(const mr_sandbox *sandbox, const mr_folder *folder, mr_list *reasons);

/* Adds a note if the merge leaves conflicts in the target. */
void mr_merge_note_unresolved(const mr_comparison *comparison, mr_list *notes);

/* read_folder.c: the folder's side. */

/* Where the host keeps what it knows of a sandbox's folder. */
const char *mr_disk_cache(const mr_sandbox *sandbox, const char *name);

/* One that is missing is empty. */
int mr_disk_read_cache(const mr_sandbox *sandbox, const char *name, mr_bytes *out);

/* A file or a folder there; "" is all of it. */
int mr_disk_remove_cache(const mr_sandbox *sandbox, const char *name);

/* Notes that a side may come to have changes that its base lacks, until a merge is saved. */
int mr_disk_note_unsure(const mr_sandbox *sandbox);

/* Learns what the folder has at these files' paths. */
int mr_disk_look(mr_comparison *comparison, const mr_list *files);

/* A new comparison, which knows of all that the folder has changed. */
int mr_disk_compare(const mr_baseline *baseline, const mr_folder *folder, const mr_listing *listing,
                    mr_comparison **out);

/* Also learns what it has above and below the changed files. */
int mr_disk_look_around(mr_comparison *comparison);

/* Has the content of the folder's file at hand. */
int mr_disk_fetch(mr_comparison *comparison, const mr_file *file);

/* MOOR_CONFLICT unless the folder's file is as it was when it was looked at. */
int mr_disk_check_unchanged(const mr_folder *folder, const mr_file *file);

/* write_folder.c: makes the folder's files the merged ones, and adds to `notes`. */
int mr_write_merged(mr_comparison *comparison, mr_list *notes);

/* risky_changes.c: sets `hazard`, and says why in a few sentences, or NULL. */
int mr_guard_folder(mr_comparison *comparison);
const char *mr_guard_explain(const mr_comparison *comparison);

/* Whether it needs this file's content at hand. */
bool mr_guard_reads(const char *path, mr_version version);

#endif
