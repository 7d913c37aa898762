/* The operations of bindings/api/trace.api. */
#ifndef MR_SESSION_TRACE_OBSERVE_H
#define MR_SESSION_TRACE_OBSERVE_H

#include "sandbox/host.h"

int mr_session_trace(mr_host *host, const moor_session *self, const moor_trace_options *options,
                     moor_trace *out);
int mr_session_export_trace(mr_host *host, const moor_session *self,
                            const moor_export_options *options, moor_export_result *out);
int mr_session_inspect(mr_host *host, const moor_session *self, moor_page *out);

#endif
