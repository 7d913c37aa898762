/* The paths that operations on files take and give. */
#ifndef MR_SANDBOX_FILES_PATHS_H
#define MR_SANDBOX_FILES_PATHS_H

#include "sandbox/sandbox.h"

/*
 * Any name as UTF-8, and back. Each byte that is not UTF-8 becomes U+EF00 plus that byte, as does
 * each byte of a character that could be taken for one of those.
 */
const char *mr_name_escape(const char *name);
const char *mr_name_unescape(const char *text);

/* For a message: the first few names, escaped and cut short, as in "a, b and 3 more". */
const char *mr_name_some(const mr_list *names, size_t most);
enum { MR_MOST_NAMED = 5 }; /* the usual `most` */

/* Replaces the sandbox by one for `user`, and an escaped path by its bytes. Either may be NULL. */
int mr_files_begin(const mr_sandbox **sandbox, const char *user, const char **path);

/* The path of `name` in a folder, which is NULL for the workspace, as the caller would write it. */
const char *mr_path_below(const char *folder, const char *name);

/* MOOR_INVALID unless it is a file's permissions. */
int mr_check_mode(int64_t mode);

#endif
