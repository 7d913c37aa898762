/* What the operations on files share: their paths, and scripts that stream and fail like files. */
#ifndef MR_SANDBOX_FILES_SCRIPT_H
#define MR_SANDBOX_FILES_SCRIPT_H

#include "archive/tar.h"
#include "sandbox/users.h"

/*
 * Begins each such script. What the utilities say on stderr gives the code of a failure, so they
 * say it in English; `fail` and the checks say it as they would. `remove_tree` unlocks folders that
 * may not be written to, as in Go's module cache.
 */
#define MR_FILE_SCRIPT                                                                             \
    "export LC_ALL=C; umask 022\n"                                                                 \
    "fail() { echo \": $1\" >&2; exit 1; }\n"                                                      \
    "need_file() {\n"                                                                              \
    "  ls -dL \"$1\" >/dev/null || exit; [ ! -d \"$1\" ] || fail 'Is a directory'\n"               \
    "  [ -f \"$1\" ] || fail 'Not a regular file'\n"                                               \
    "}\n"                                                                                          \
    "enter() {\n"                                                                                  \
    "  cd -P \"$1\" 2>/dev/null || { ls -dL \"$1/.\" >/dev/null; exit 1; }\n"                      \
    "}\n"                                                                                          \
    "remove_tree() {\n"                                                                            \
    "  rm -rf \"$1\" 2>/dev/null && return\n"                                                      \
    "  find \"$1\" -type d ! -perm -700 -exec chmod u+rwx {} ';' 2>/dev/null; rm -rf \"$1\"\n"     \
    "}\n"                                                                                          \
    "make_folder() {\n"                                                                            \
    "  [ -d \"$1\" ] || mkdir -p \"$1\" || exit\n"                                                 \
    "}\n"

/*
 * Any name as UTF-8, and back. Each byte that is not UTF-8 becomes U+EF00 plus that byte, as does
 * each byte of a character that could be taken for one of those.
 */
const char *mr_name_escape(const char *name);
const char *mr_name_unescape(const char *text);

/* For a message: the first few names, escaped and cut short, as in "a, b and 3 more". */
const char *mr_name_some(const mr_list *names, size_t most);

/* Loads the sandbox, and replaces an escaped path, which may be NULL, by its bytes. */
int mr_files_begin(mr_client *client, const moor_sandbox *self, const char **path,
                   mr_sandbox **out);

/* The path of `name` in a folder, which is NULL for the workspace, as the caller would write it. */
const char *mr_path_below(const char *folder, const char *name);

/* MOOR_INVALID unless it is a file's permissions. */
int mr_check_mode(int64_t mode);

/* A script at work. It belongs to the scope that started it. `script->what` is "read PATH". */
typedef struct mr_file_job mr_file_job;

int mr_file_job_start(const mr_sandbox *sandbox, const mr_script *script, bool has_input,
                      mr_file_job **out);

/* Its stdout. In place of the end comes the script's failure, if it failed. */
mr_source mr_file_job_output(mr_file_job *job);

/* Its stdin. Nothing else may read its output meanwhile. */
mr_sink mr_file_job_input(mr_file_job *job);

/* Ends its input, and waits for it. */
int mr_file_job_finish(mr_file_job *job);

/* Runs a script to its end. `output`, of up to 256 MiB, is followed by a NUL; it may be NULL. */
int mr_file_script(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *output);

/*
 * Reads a folder with `tar -c`, given its last arguments, for the current scope. With `unlock`,
 * what its owner may not read is made readable meanwhile, and is packed so.
 */
int mr_files_pack(const mr_sandbox *sandbox, const char *folder, const char *const *args,
                  bool unlock, mr_tar_reader **out);

/* Unpacks a tar stream in a folder, which it makes if need be. */
int mr_files_unpack(const mr_sandbox *sandbox, const char *folder, const char *what, mr_source tar);

/* A regular file's descriptor, for the current scope; -1 if a script must do the work instead. */
int mr_file_open_directly(const mr_sandbox *sandbox, const char *path, int flags);

/* A file that is being replaced. Until that is finished, its new content is in `temporary`. */
typedef struct {
    const mr_sandbox *sandbox;
    mr_file_job *job;
    const char *temporary;
} mr_file_draft;

/* In the current scope. The file gets the job's input; if that is not `size` bytes, nothing. */
int mr_file_draft_begin(const mr_sandbox *sandbox, const char *path, const moor_file_info *info,
                        mr_file_draft **out);
int mr_file_draft_finish(mr_file_draft *draft);

#endif
