/* What the events of a run of Tangle's agent add up to. */
#ifndef MR_PROVIDER_TANGLE_OUTCOME_H
#define MR_PROVIDER_TANGLE_OUTCOME_H

#include "base/json.h"

/* A buffer is empty until an event has filled it. */
typedef struct {
    mr_buf *text, *error, *session, *execution;
    mr_buf *question, *result; /* JSON */
    bool ended;
} mr_tangle_outcome;

mr_tangle_outcome mr_tangle_outcome_new(void);
int mr_tangle_outcome_add(mr_tangle_outcome *outcome, const char *type, const mr_json *data);
const char *mr_tangle_outcome_json(const mr_tangle_outcome *outcome);

/* Replaces what a buffer holds, unless `text` is NULL. */
void mr_tangle_note(mr_buf *buffer, const char *text);

#endif
