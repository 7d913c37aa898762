/* Uploads and downloads. A folder travels as a tar stream, and a file as it is. */
#include <fcntl.h>
#include <unistd.h>

#include "archive/pack.h"
#include "archive/tar.h"
#include "io/atomic_file.h"
#include "sandbox/files/files.h"

enum { REPORT_EVERY_MS = 100, DIRECT_STEP = 16 << 20 };

typedef struct {
    const mr_sandbox *sandbox;
    const char *path, *host_path;
    moor_transfer_callback callback;
    void *payload;
    moor_transfer *count;
    int64_t next_report;

    mr_archive *archive; /* of a folder on its way in */
    mr_sink sink;        /* for a file that goes through a script */
} file_transfer;

static int note_transfer(file_transfer *transfer, int64_t done)
{
    transfer->count->done = done;
    if (!transfer->callback || mr_now() < transfer->next_report)
        return 0;
    transfer->next_report = mr_now() + REPORT_EVERY_MS;
    return transfer->callback(transfer->count, transfer->payload);
}

static int end_transfer(file_transfer *transfer)
{
    transfer->next_report = 0;
    transfer->count->total = transfer->count->done;
    return note_transfer(transfer, transfer->count->done);
}

static int count_piece(void *self, mr_bytes piece)
{
    file_transfer *transfer = self;
    if (transfer->sink.write)
        MR_TRY(transfer->sink.write(transfer->sink.self, piece));
    return note_transfer(transfer, transfer->count->done + (int64_t)piece.size);
}

static int transfer_stream(file_transfer *transfer, mr_source from, mr_sink to)
{
    transfer->sink = to;
    return mr_pour(from, (mr_sink){count_piece, transfer});
}

/* No more than the file had at the start, since it may grow for ever. */
static int transfer_directly(file_transfer *transfer, int from, int to)
{
    const moor_transfer *count = transfer->count;
    for (size_t copied = 1; copied && count->done < count->total;) {
        MR_SCOPE;
        size_t step = (size_t)MR_MIN(count->total - count->done, DIRECT_STEP);
        if (mr_file_copy(from, to, step, &copied))
            return mr_explain("%s", transfer->path);
        MR_TRY(note_transfer(transfer, count->done + (int64_t)copied));
    }
    return 0;
}

static int upload_small_file(file_transfer *transfer, int from, const moor_file_info *info)
{
    mr_buf *content = mr_buf_new();
    MR_TRY(transfer_stream(transfer, mr_file_source(from, info->size), mr_buf_sink(content)));
    return mr_file_write_small(transfer->sandbox, transfer->path, info, mr_buf_bytes(content));
}

static int upload_file(file_transfer *transfer, int from, const struct stat *status)
{
    moor_file_info info = {.size = status->st_size,
                           .mode = status->st_mode & ACCESSPERMS,
                           .modified = MR_MAX(status->st_mtime, 0) * 1000};
    transfer->count->total = info.size;
    if (info.size <= MR_SMALL_FILE_MAX)
        return upload_small_file(transfer, from, &info);
    mr_file_writer *writer;
    MR_TRY(mr_file_writer_begin(transfer->sandbox, transfer->path, &info, &writer));
    {
        /* A program cannot be run while anyone has it open to write. */
        MR_SCOPE;
        int to = mr_file_open_directly(transfer->sandbox, writer->temporary, O_WRONLY);
        MR_TRY(to >= 0 ? transfer_directly(transfer, from, to)
                       : transfer_stream(transfer, mr_file_source(from, info.size),
                                         mr_script_input(writer->stream)));
    }
    return mr_file_writer_finish(writer);
}

static int read_counted_archive(void *self, mr_bytes *piece)
{
    file_transfer *transfer = self;
    mr_source source = mr_archive_source(transfer->archive);
    MR_TRY(source.read(source.self, piece));
    return note_transfer(transfer, mr_archive_progress(transfer->archive));
}

static int upload_folder(file_transfer *transfer)
{
    MR_TRY(mr_archive_new(&transfer->archive));
    mr_archive_add(transfer->archive,
                   &(mr_archive_item){".", transfer->host_path, ".", .whole = true, .exact = true});
    return mr_files_unpack(transfer->sandbox, transfer->path, mr_format("write %s", transfer->path),
                           (mr_source){read_counted_archive, transfer});
}

int mr_files_upload(const mr_sandbox *sandbox, const char *host_path, const char *path,
                    const moor_upload_options *options, moor_transfer *out)
{
    MR_SCOPE;
    *out = (moor_transfer){0};
    file_transfer transfer = {sandbox,          path, host_path, options->on_progress,
                              options->payload, out};
    struct stat status;
    int from = *mr_own_fd(open(host_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (from < 0 || fstat(from, &status) < 0)
        return mr_fail_errno("cannot read %s", host_path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return mr_fail(MOOR_INVALID, "%s is neither a file nor a folder", host_path);
    MR_TRY(S_ISDIR(status.st_mode) ? upload_folder(&transfer)
                                   : upload_file(&transfer, from, &status));
    return end_transfer(&transfer);
}

int mr_sandbox_upload(const mr_sandbox *sandbox, const char *host_path, const char *path,
                      const moor_upload_options *options, moor_transfer *out)
{
    MR_TRY(mr_files_begin(&sandbox, NULL, &path));
    return mr_files_upload(sandbox, mr_name_unescape(host_path), path, options, out);
}

static int fetch_file(file_transfer *transfer, int to)
{
    const char *whole = mr_sandbox_path(transfer->sandbox, transfer->path);
    int from = mr_file_open_directly(transfer->sandbox, whole, O_RDONLY);
    struct stat status;
    if (from >= 0 && fstat(from, &status) == 0) {
        transfer->count->total = status.st_size; /* it may have been replaced since we looked */
        return transfer_directly(transfer, from, to);
    }
    mr_script script = {mr_format("read %s", transfer->path), mr_sh_files_read, MOOR_LIST(whole)};
    mr_script_stream *stream;
    MR_TRY(mr_sandbox_stream(transfer->sandbox, script, false, &stream));
    return transfer_stream(transfer, mr_script_output(stream), mr_file_sink(to));
}

static int download_file(file_transfer *transfer, const moor_file_info *info)
{
    const char *target = transfer->host_path;
    struct stat status;
    if (lstat(target, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return mr_fail(MOOR_INVALID, "cannot write %s: it is there, and is not a file", target);
    transfer->count->total = info->size;
    mr_atomic_file *file;
    MR_TRY(mr_atomic_file_new(target, &file));
    MR_TRY(fetch_file(transfer, *file->fd));
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = info->modified / 1000}};
    if (fchmod(*file->fd, (mode_t)info->mode & ACCESSPERMS) < 0 || futimens(*file->fd, times) < 0)
        return mr_fail_errno("cannot write %s", target);
    return mr_atomic_file_commit(file, false);
}

static int download_folder(file_transfer *transfer)
{
    mr_tar_reader *reader;
    MR_TRY(mr_files_pack(transfer->sandbox, transfer->path, MOOR_LIST("."), false, &reader));
    return mr_tar_unpack(reader, transfer->host_path, (mr_sink){count_piece, transfer});
}

int mr_sandbox_download(const mr_sandbox *sandbox, const char *path, const char *host_path,
                        const moor_download_options *options, moor_transfer *out)
{
    MR_TRY(mr_files_begin(&sandbox, NULL, &path));
    moor_file_info info;
    MR_TRY(mr_files_stat(sandbox, path, true, &info));
    file_transfer transfer = {
        sandbox, path, mr_name_unescape(host_path), options->on_progress, options->payload, out};
    MR_TRY(info.kind == MOOR_FILE_KIND_FOLDER ? download_folder(&transfer)
                                              : download_file(&transfer, &info));
    return end_transfer(&transfer);
}
