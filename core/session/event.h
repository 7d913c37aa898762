/* What a stored message means. The results are in the current scope. */
#ifndef MR_SESSION_EVENT_H
#define MR_SESSION_EVENT_H

#include "base/json_cache.h"
#include "base/types_gen.h"
#include "session/chunk_template.h"

/* What is remembered from one entry to the next, for as long as the entries last. Zero at first. */
typedef struct {
    mr_chunk_template template;
    moor_event_type type;
    mr_json_cache cache;
} mr_event_reader;

/* It points into `entry`, whose message must be followed by a NUL. */
moor_event mr_read_event(mr_event_reader *reader, const char *session, const moor_log_entry *entry);

/* NULL unless the message asks for permission, or asks a question. */
moor_request *mr_read_request(int64_t seq, const mr_json *message);

/* Brings a tool call up to date, with copies of what changed. */
void mr_update_tool_call(moor_tool_call *call, const moor_tool_call *change);

#endif
