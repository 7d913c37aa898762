/*
 * A tar stream of the host's files, made a piece at a time so that memory does not depend on their
 * size. GNU tar and BusyBox both read it. Names are bytes, whatever the locale.
 */
#ifndef MR_ARCHIVE_PACK_H
#define MR_ARCHIVE_PACK_H

#include "io/stream.h"

typedef struct mr_archive mr_archive;

/*
 * A file, folder or link, with its permissions and time. No link below `root` is followed. What is
 * missing, lies behind a link or is of another kind, such as a socket, is left out.
 */
typedef struct {
    const char *name; /* in the archive */
    const char *root; /* a folder of the host, or NULL for a file that holds `content` */
    const char *path; /* from `root` */
    bool whole;       /* a folder comes with all that it holds */
    mr_bytes content;
    int mode;   /* of `content`; default: 0644 */
    bool exact; /* even a folder that its owner may not write to keeps its permissions */
} mr_archive_item;

/* It belongs to the current scope. */
int mr_archive_new(mr_archive **out);

/* What the item points to must last as long as the archive. */
void mr_archive_add(mr_archive *archive, const mr_archive_item *item);

mr_source mr_archive_source(mr_archive *archive);

/* How many bytes of its files' content have been read. */
int64_t mr_archive_progress(const mr_archive *archive);

#endif
