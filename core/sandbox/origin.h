/*
 * What a sandbox was made from, beyond what its own record says. It is a record apart, under the
 * sandbox's id, so that hosts which know nothing of it can still use the sandbox.
 */
#ifndef MR_SANDBOX_ORIGIN_H
#define MR_SANDBOX_ORIGIN_H

#include "sandbox/sandbox.h"

typedef struct {
    const char *folder; /* of the host, with no link in its path, that it is a copy of; or NULL */
    const char *const *include;
    const char *workspace; /* where its creator asked for that, or NULL */
} mr_origin;

extern const mr_record_kind mr_origin_kind;

/* A sandbox with no such record has an origin of zeroes. */
int mr_origin_load(const mr_sandbox *sandbox, mr_origin *out);

/* After a revert, whose files may be a copy of another folder, or of none. */
int mr_origin_set_folder(const mr_sandbox *sandbox, const char *folder);

#endif
