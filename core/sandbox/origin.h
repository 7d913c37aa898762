/*
 * What a sandbox was made from, beyond what its own record says. It is a record apart, under the
 * sandbox's id, so that hosts which know nothing of it can still use the sandbox.
 */
#ifndef MR_SANDBOX_ORIGIN_H
#define MR_SANDBOX_ORIGIN_H

#include "sandbox/sandbox.h"

typedef struct {
    const char *folder; /* of the host, with no link in its path, that it is a copy of; or NULL */
    const char *commit; /* as from mr_folder_old_commit() */
    const char *const *include;
    const char *workspace; /* where its creator asked for that, or NULL */

    /* It was written at creation. Otherwise what it leaves out is unknown, and not absent. */
    bool is_whole;
    const char *snapshot;
    const char *source; /* the sandbox that it is a fork or a snapshot of, or NULL */
    int64_t taken;      /* when the files of that one were read */
    moor_network network;
    const char *const *options; /* the rest, as mr_identity_digests() gives them */

    const char *const *allow_hosts; /* as last given; the list may have gained others since */
    const char *const *key_hosts;   /* those that keys kept outside are for */
    int64_t secrets_version;        /* how many times its secrets or variables have changed */
    int64_t secrets_saved;          /* how many times any were saved in it, a session's too */

    /* The session whose removal found nothing here to lose, and how long its log then was. */
    const char *removal;
} mr_origin;

extern const mr_record_kind mr_origin_kind;

/* A sandbox with no such record has an origin of zeroes. */
int mr_origin_load(const mr_sandbox *sandbox, mr_origin *out);

/* The write that replaces version `expected` of the record. */
moor_record_write *mr_origin_write(const mr_sandbox *sandbox, const mr_origin *origin,
                                   int64_t expected);

/* Has `change` alter it, and saves any difference; again, if another host came between. */
int mr_origin_amend(const mr_sandbox *sandbox, void (*change)(mr_origin *origin, const void *arg),
                    const void *arg);

/* Its folder has moved, or a revert has brought the files of another, or of none. */
int mr_origin_set_folder(const mr_sandbox *sandbox, const char *folder, const char *commit);

/* Its secrets or variables are about to change, so each agent restarts before its next turn. */
int mr_origin_renew_agents(const mr_sandbox *sandbox);

#endif
