/* The operations of bindings/api/serve.api. */
#ifndef MR_SERVE_OPERATIONS_H
#define MR_SERVE_OPERATIONS_H

#include "sandbox/client.h"

int mr_sandbox_serve_mcp(mr_client *client, const moor_sandbox *self, int64_t input_fd,
                         int64_t output_fd, const moor_serve_mcp_options *options);
int mr_client_serve_acp(mr_client *client, int64_t input_fd, int64_t output_fd,
                        const moor_serve_acp_options *options);

#endif
