/* Leases, for work with side effects that only one host should do at a time. */
#ifndef MR_STORE_LEASE_H
#define MR_STORE_LEASE_H

#include "store/store.h"

/*
 * Waits until this task holds the lease, and keeps it until the current scope ends. A lease lapses
 * ten seconds after its holder stops renewing it, by the store's clock, and at once if the holder
 * was a process of this machine that has died.
 *
 * A frozen holder may wake after it has lost the lease, so the work must still end in a conditional
 * commit: the version of the record that it writes is its fencing number.
 */
int mr_lease_hold(mr_store *store, const char *name);

#endif
