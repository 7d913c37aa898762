/* The operations of bindings/api/trace.api. */
#ifndef MR_OBSERVE_OBSERVE_H
#define MR_OBSERVE_OBSERVE_H

#include "sandbox/client.h"

int mr_session_trace(mr_client *client, const moor_session *self, const moor_trace_options *options,
                     moor_trace *out);
int mr_session_export_trace(mr_client *client, const moor_session *self,
                            const moor_export_options *options, moor_export_result *out);
int mr_session_inspect(mr_client *client, const moor_session *self, moor_page *out);

#endif
