/*
 * A reply streams as many messages that differ only in their text. Once one has been parsed, those
 * that fit around it need not be, which halves the cost of storing and reading an event.
 */
#ifndef MR_SESSION_MOULD_H
#define MR_SESSION_MOULD_H

#include "base/json.h"

/* What stands before and after the text's JSON string, in the message that it was taken from. */
typedef struct {
    mr_bytes head, tail;
} mr_mould;

/* From a valid message whose one text is `text`. Nothing fits it if that cannot be found. */
mr_mould mr_mould_take(mr_bytes message, mr_bytes text);

/* Whether the message is the same JSON but for its text, which is then in the current scope. */
bool mr_mould_fits(const mr_mould *mould, mr_bytes message, mr_bytes *text);

#endif
