/*
 * Masking what an agent says, on its way from the journal to the log. Only what people read is
 * touched, so an ordinary word as a secret cannot break the protocol.
 *
 * Text comes in chunks, and a secret may lie across any number of them. A chunk that ends like the
 * start of one stays in the journal until later lines settle the matter. So nothing that is held
 * back is stored, and whichever host reads it next comes to the same result.
 */
#ifndef MR_SESSION_REDACT_H
#define MR_SESSION_REDACT_H

#include "sandbox/mask.h"
#include "session/chunk_template.h"
#include "session/state.h"

/* For the lines of one step, in order. */
typedef struct {
    const mr_mask *mask;
    mr_run *run;
    bool cannot_wait; /* for lines that have not been written */

    mr_chunk_template template; /* of the last chunk that had no secret outside its text */
    const char *stream;
} mr_redactor;

/* Masks `*line`, which is valid UTF-8. False if it must wait for more than the lines `ahead`. */
bool mr_redact_line(mr_redactor *redactor, mr_bytes *line, mr_bytes ahead);

/* Masks each string of a tree (or NULL) in place, and keeps the names that a reader looks for. */
void mr_redact_values(const mr_mask *mask, const mr_json *json);

#endif
