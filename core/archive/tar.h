/* Tar streams, an entry at a time, for a task. Names are bytes, whatever the locale. */
#ifndef MR_ARCHIVE_TAR_H
#define MR_ARCHIVE_TAR_H

#include <sys/stat.h>

#include "io/stream.h"

/* A regular file, a folder, a symbolic link, or a hard link (a regular file with a `target`). */
typedef struct {
    const char *name;   /* relative, without . or .. or a final slash; "" is the top folder */
    const char *target; /* what a symbolic link says, or a name as above; or NULL */
    mode_t mode;        /* its kind and permissions, never setuid or setgid */
    int64_t size, modified;
    uid_t owner; /* these two are written, but never read */
    gid_t group;
} mr_tar_entry;

/* The entries of folders that must be seen to again at the end, in the scope `arena`. */
typedef struct {
    mr_arena **arena;
    mr_list *entries;
    size_t size;
} mr_tar_folders;

/* MOOR_LIMIT once they take 128 MiB, since a stream can name folders for ever. */
int mr_tar_folders_add(mr_tar_folders *folders, const mr_tar_entry *entry);

typedef struct mr_tar_reader mr_tar_reader;
typedef struct mr_tar_writer mr_tar_writer;

/* Puts a path in the form of an entry's name. MOOR_IO if it is absolute or has a `..`. */
int mr_tar_confine_name(const char **name);

/* In the current scope. The stream is untrusted, and may be compressed by gzip or zstd. */
int mr_tar_reader_new(mr_source source, mr_tar_reader **out);

/* The same for archives that follow one another, as if they were one. */
int mr_tar_series_reader_new(mr_source source, mr_tar_reader **out);

/*
 * The next entry, in the current scope; its name is NULL at the end. Devices and FIFOs are passed
 * over. MOOR_IO for a name that leads out of the archive.
 */
int mr_tar_next(mr_tar_reader *reader, mr_tar_entry *entry);

/* From now on, an absolute name counts from the top of the archive, and is no error. */
void mr_tar_allow_absolute(mr_tar_reader *reader);

/* The content of the current entry. */
mr_source mr_tar_content(mr_tar_reader *reader);

/* In the current scope. What it writes belongs to nobody, and GNU tar and BusyBox both read it. */
int mr_tar_writer_new(mr_sink sink, bool gzip, mr_tar_writer **out);

/* `content` is read only for a file with a size. */
int mr_tar_add(mr_tar_writer *writer, const mr_tar_entry *entry, mr_source content);
int mr_tar_end(mr_tar_writer *writer);

/* mr_tar_add() in steps. They wait only if the sink does, so they may run under mr_offload(). */
int mr_tar_begin(mr_tar_writer *writer, const mr_tar_entry *entry);
int mr_tar_write(mr_tar_writer *writer, mr_bytes piece);

/*
 * unpack.c: puts the entries in a folder of the host. It follows no link below the folder, whether
 * that was there or came from the archive. `observer` is shown the files' content as it is read.
 */
int mr_tar_unpack(mr_tar_reader *reader, const char *folder, mr_sink observer);

/* For a caller that has more to say about what is unpacked. */
typedef struct {
    mr_sink observer;
    /*
     * Runs under mr_offload() before each entry is made. It may change the entry, or clear its name
     * to have it passed over. It may remove the folder that has the name which it leaves there.
     */
    int (*prepare)(void *self, mr_tar_entry *entry);
    void *self;
    bool sets_owners; /* of files and links, as `prepare` has left them in their entries */
    bool makes_holes; /* of long runs of zeros */
} mr_unpack_rules;

int mr_tar_unpack_by(mr_tar_reader *reader, const char *folder, const mr_unpack_rules *rules);

#endif
