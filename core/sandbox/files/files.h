/*
 * Files in a sandbox. A relative path starts in the workspace. Errors name the path.
 *
 * The mr_files_ functions are for the core, and take paths as plain bytes. The operations of
 * bindings/api/files.api take and give them escaped.
 */
#ifndef MR_SANDBOX_FILES_FILES_H
#define MR_SANDBOX_FILES_FILES_H

#include "archive/tar.h"
#include "sandbox/files/paths.h"

/* Atomic. It makes the folders on the way. A `mode` of 0 keeps the file's own, or is 0644. */
int mr_files_write(const mr_sandbox *sandbox, const char *path, mr_bytes data, int64_t mode);

int mr_files_stat(const mr_sandbox *sandbox, const char *path, bool follow, moor_file_info *out);
int mr_files_mkdir(const mr_sandbox *sandbox, const char *path, int64_t mode);

/* A file or a whole folder. */
int mr_files_upload(const mr_sandbox *sandbox, const char *host_path, const char *path,
                    const moor_upload_options *options, moor_transfer *out);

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

/* Up to this size, content goes with the request or the reply, and needs no stream. */
enum { MR_SMALL_FILE_MAX = 256 << 10 };

/* In the current scope. It fails unless `data` has the size that `info` gives. */
int mr_file_write_small(const mr_sandbox *sandbox, const char *path, const moor_file_info *info,
                        mr_bytes data);

/* A larger file that is being replaced. Until that is finished, its new content is in `temporary`.
 */
typedef struct {
    const mr_sandbox *sandbox;
    mr_script_stream *stream;
    const char *temporary;
} mr_file_writer;

/* In the current scope. The file gets the stream's input; if that is not `size` bytes, nothing. */
int mr_file_writer_begin(const mr_sandbox *sandbox, const char *path, const moor_file_info *info,
                         mr_file_writer **out);
int mr_file_writer_finish(mr_file_writer *writer);

#endif
