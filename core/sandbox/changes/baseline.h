/*
 * The baseline is a git repository of Moorage's own in the sandbox's state folder, so nothing that
 * the agent does with git changes it. It holds each side's *base*: the files as they were when the
 * other side last took them. The two differ only by what set-up made.
 */
#ifndef MR_SANDBOX_CHANGES_BASELINE_H
#define MR_SANDBOX_CHANGES_BASELINE_H

#include "sandbox/changes/spool.h"
#include "sandbox/sandbox.h"
#include "sandbox/workspace/folder.h"

#define MR_BASELINE_SCRATCH "scratch" /* in it: a folder for each script that is running */

typedef struct {
    const mr_sandbox *sandbox;
    const char *workspace, *path; /* in the sandbox */
} mr_baseline;

mr_baseline mr_baseline_of(const mr_sandbox *sandbox);

/* Until the current scope ends, no other host moves the sandbox's bases. */
int mr_baseline_lock(const mr_sandbox *sandbox);
const char *mr_baseline_lease(const mr_sandbox *sandbox);

/* Runs one of the scripts in guest/sh/changes. `output` may be NULL. */
int mr_baseline_run(const mr_baseline *baseline, const mr_script *script, mr_bytes *output);
int mr_baseline_pour(const mr_baseline *baseline, const mr_script *script, mr_sink output);

/* Files for such a script's input, as a tar stream. It belongs to the current scope. */
typedef struct mr_parcel mr_parcel;
int mr_parcel_new(const mr_baseline *baseline, mr_parcel **out);
int mr_parcel_add(mr_parcel *parcel, const char *name, mr_bytes content);
int mr_parcel_add_blob(mr_parcel *parcel, const char *name, const mr_blob *blob);
int mr_parcel_send(mr_parcel *parcel, const mr_script *script, mr_bytes *output);

/* A repository below the folder's top, as the files `top` and `head` in `nested/NAME`. */
const char *mr_nested_name(const mr_checkout *checkout);
int mr_parcel_add_nested(mr_parcel *parcel, const mr_checkout *checkout, const char *head);

/* Takes the next field, which ends with a NUL, from a script's output; "" once there is none. */
const char *mr_next_field(mr_bytes *output);

/* Takes the fields up to an empty one, or the end, as the keys of a table. */
mr_table *mr_next_names(mr_bytes *output);

/* What it knows of the folder. A hostile sandbox could have written any of it. */
typedef struct {
    const char *prefix;        /* as in mr_folder */
    const char *branch, *head; /* as from mr_folder_head(), when its edits last came in */
    const char *stamp;         /* of its listing then, or "" if the bases have moved since */
    mr_list *branches;         /* "NAME COMMIT TIP" of each that was made from this sandbox */
    mr_list *nested;      /* "NAME=COMMIT" of each repository below the top, as it last came in */
    const char *included; /* see includes.h */
    const char *offer;    /* the last branch's commit, if it has the workspace as it stood; or "" */
    bool has_bases;
    bool is_exact; /* or else the folder's base is version 1's, with a manifest's files too */
} mr_baseline_facts;

int mr_baseline_recall(const mr_baseline *baseline, mr_baseline_facts *out);

/* The same. Once the folder's history has that commit's work, it counts as applied. */
int mr_baseline_recall_for(const mr_baseline *baseline, const mr_folder *folder,
                           mr_baseline_facts *out);

/* The next three do nothing in a sandbox without git. */

/* Makes these paths, or with NULL the whole workspace, part of the sandbox's base. */
int mr_baseline_mark(const mr_baseline *baseline, const char *const *paths);

/* Whatever changes between the two calls joins the sandbox's base, unless it had changed before. */
int mr_baseline_begin_setup(const mr_baseline *baseline, const char **before);
int mr_baseline_end_setup(const mr_baseline *baseline, const char *before);

#endif
