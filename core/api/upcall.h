/* A call's callbacks, as the core sees them: relays that queue their argument for the host. */
#ifndef MR_API_UPCALL_H
#define MR_API_UPCALL_H

#include "api/call.h"

/* Puts a relay in place of each callback among the call's arguments. */
void mr_call_relay_callbacks(mr_call *call);

/* Items gather until the task next waits. This waits while the host is two batches behind. */
int mr_call_emit(mr_call *call, int index, const void *item);
void mr_call_flush(mr_call *call);

/* Waits for the host's choice; 0 if it made none. */
int mr_call_ask(mr_call *call, int index, const void *item);

#endif
