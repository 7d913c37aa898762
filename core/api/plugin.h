/* Providers and stores of the host's. The core gets a table of relays, each of which waits. */
#ifndef MR_API_PLUGIN_H
#define MR_API_PLUGIN_H

#include "api/call.h"

/* Replaces each plug-in among the call's arguments by relays that last as long as the client. */
void mr_call_relay_plugins(mr_call *call);

int mr_plugin_call(void *self, int index, const void *args, void *result);

/* On a host's thread: runs the method of a plug-in written in C, and returns the message. */
void mr_plugin_serve(mr_message *message);

#endif
