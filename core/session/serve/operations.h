/* The operations of bindings/api/serve.api. */
#ifndef MR_SESSION_SERVE_OPERATIONS_H
#define MR_SESSION_SERVE_OPERATIONS_H

#include "sandbox/host.h"

int mr_sandbox_serve_mcp(mr_host *host, const moor_sandbox *self, int64_t input_fd,
                         int64_t output_fd, const moor_serve_mcp_options *options);
int mr_client_serve_acp(mr_host *host, int64_t input_fd, int64_t output_fd,
                        const moor_serve_acp_options *options);

#endif
