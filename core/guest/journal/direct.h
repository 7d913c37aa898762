/*
 * Short cuts through the provider's `open`, for a journal with mr_direct_access. Each does what a
 * script would, and leaves anything unusual to that script. What they open is the current scope's.
 */
#ifndef MR_GUEST_JOURNAL_DIRECT_H
#define MR_GUEST_JOURNAL_DIRECT_H

#include "guest/journal/journal.h"

/* `*size` is -1 if there is no such file. */
int mr_direct_size(const mr_journal *journal, const char *path, int64_t *size);

/* A small file of the control folder. `*text` is NULL if there is none. It wakes the sandbox. */
int mr_direct_load(const mr_journal *journal, const char *name, const char **text);

/* Makes a new one. */
int mr_direct_store(const mr_journal *journal, const char *name, mr_bytes data, bool *done);

/* The supervisor's life, in the words of read_life in lib/journal.sh. */
int mr_direct_life(mr_journal *journal, const char **life);

/* Adds to the inbox, if the command is running and its input is open. */
int mr_direct_append(mr_journal *journal, mr_bytes data, bool *done);

#endif
