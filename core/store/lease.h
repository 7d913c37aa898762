/* Leases, for work with side effects that only one host should do at a time. */
#ifndef MR_STORE_LEASE_H
#define MR_STORE_LEASE_H

#include "store/record.h"

extern const mr_record_kind mr_lease_kind;

/*
 * Waits until this task holds the lease, and keeps it until the current scope ends. A lease lapses
 * ten seconds after its holder stops renewing it, by the store's clock, and at once if the holder
 * was a process of this machine that has died.
 *
 * A frozen holder may wake after it has lost the lease, so the work must still end in a conditional
 * commit: the version of the record that it writes is its fencing number.
 */
int mr_lease_hold(mr_store *store, const char *name);

/* The same, for a holder that will want to know whether another took it meanwhile. */
typedef struct mr_lease mr_lease;
int mr_lease_claim(mr_store *store, const char *name, const mr_lease **out);

/* It keeps the failure last recorded. A store that cannot say counts as no. */
bool mr_lease_was_lost(const mr_lease *lease);

/* As mr_lease_hold(), but MOOR_CONFLICT at once if another holds it. */
int mr_lease_try(mr_store *store, const char *name);

/* The same, but it gives up only once it has seen the holder renew, since that may have died. */
int mr_lease_try_unless_alive(mr_store *store, const char *name);

int mr_lease_is_held(mr_store *store, const char *name, bool *held);

/* A lease that is left in the store by a holder who will not renew it. */
int mr_lease_has_lapsed(mr_store *store, const moor_record *lease, bool *lapsed);

#endif
