/*
 * A journal's file names and exit record. They are those of TanStack AI's run journal, so that each
 * can read the other's.
 */
#ifndef MR_JOURNAL_NAMES_H
#define MR_JOURNAL_NAMES_H

#include "base/text.h"

/* The name, without an extension, that stands for a run id. Distinct ids get distinct names. */
const char *mr_journal_name(const char *run);

/* What marks the run's own exit record, as against output that looks like one. */
const char *mr_journal_nonce(const char *run);

/* Whether a line is that exit record. */
bool mr_journal_exit_record(mr_bytes line, const char *nonce, int64_t *exit_code);

#endif
