/*
 * A journal's file names and exit record. They are those of TanStack AI's run journal, so that each
 * can read the other's.
 */
#ifndef MR_GUEST_JOURNAL_NAMES_H
#define MR_GUEST_JOURNAL_NAMES_H

#include <moorage/base.h>

#include "base/text.h"

/* The name, without an extension, that stands for a run id. Distinct ids get distinct names. */
const char *mr_journal_name(const char *run);

/* What marks the run's own exit record, as against output that looks like one. */
const char *mr_journal_nonce(const char *run);

/* Whether a line is that exit record. */
bool mr_journal_exit_record(mr_bytes line, const char *nonce, int64_t *exit_code);

/* The run id that a journal's or stderr's file name stands for; NULL if it is cut short or alien.
 */
const char *mr_journal_run_id(const char *file);

/* No exit record that a shell writes is longer, with the newline before it. */
enum { MR_EXIT_RECORD_SIZE = 80 };

/* Where the first exit record in `text` starts, even within a line, or NULL. */
const char *mr_journal_find_record(mr_bytes text, const char *nonce, int64_t *exit_code);

/* Whether the end of a journal has an exit record. The last one counts. */
bool mr_journal_exit_code(mr_bytes tail, const char *nonce, int64_t *exit_code);

/* How many bytes at the end of `text` may be the start of an exit record. */
size_t mr_journal_partial_record(mr_bytes text);

#endif
