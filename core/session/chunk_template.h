/*
 * A reply streams as many messages that differ only in their text. Once one has been parsed, those
 * that fit around it need not be, which halves the cost of storing and reading an event.
 */
#ifndef MR_SESSION_CHUNK_TEMPLATE_H
#define MR_SESSION_CHUNK_TEMPLATE_H

#include "base/json.h"

/* What stands before and after the text's JSON string, in the message that it was taken from. */
typedef struct {
    mr_bytes head, tail;
} mr_chunk_template;

/* From a valid message whose one text is `text`. Nothing fits it if that cannot be found. */
mr_chunk_template mr_chunk_template_take(mr_bytes message, mr_bytes text);

/* Whether the message is the same JSON but for its text, which is then in the current scope. */
bool mr_chunk_template_fits(const mr_chunk_template *template, mr_bytes message, mr_bytes *text);

#endif
