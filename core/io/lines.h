/*
 * Lines, and the server-sent events that they make up. The result depends on the source's bytes
 * alone, however they are cut into pieces. A line ends with LF, CR or both, and a byte order mark
 * before the first is dropped.
 */
#ifndef MR_IO_LINES_H
#define MR_IO_LINES_H

#include "io/stream.h"

typedef struct mr_lines mr_lines;

/* For the current scope. A line or an event of over `limit` bytes is MOOR_LIMIT. */
mr_lines *mr_lines_new(mr_source source, size_t limit);

/*
 * Both give what is followed by a NUL and valid until the next read. At the end `data` is NULL, and
 * a line or an event that was left unfinished is dropped, since it may have been cut short.
 */
int mr_lines_read(mr_lines *lines, mr_bytes *line);

typedef struct {
    const char *type; /* "message", unless it has another */
    const char *id;   /* the last that the stream gave, or "" */
    mr_bytes data;
} mr_sse_event;

int mr_lines_read_event(mr_lines *lines, mr_sse_event *event);

#endif
