/* The serving side of JSON-RPC, a message to a line. Each message is handled in a task of its own.
 */
#ifndef MR_SERVE_RPC_H
#define MR_SERVE_RPC_H

#include "base/json_write.h"
#include "io/task.h"

enum {
    MR_RPC_PARSE_ERROR = -32700,
    MR_RPC_INVALID_REQUEST = -32600,
    MR_RPC_NO_METHOD = -32601,
    MR_RPC_INVALID_PARAMS = -32602,
    MR_RPC_INTERNAL_ERROR = -32603,
};

typedef struct mr_rpc mr_rpc;

typedef struct {
    mr_rpc *rpc;
    void *server;
    const mr_json *message, *params;
    const char *method; /* NULL in a response to a request of ours */
    const char *id;     /* JSON; NULL unless it is a request that has yet to be answered */
} mr_rpc_call;

/*
 * `handle` starts on messages in their order. If it fails, a request that is unanswered gets the
 * failure. When the input ends, those still at work are cancelled with MOOR_CLOSED.
 */
int mr_rpc_serve(int64_t input_fd, int64_t output_fd, int (*handle)(mr_rpc_call *call),
                 void *server);

/* These queue a whole message, and never wait. `result`, `params` and `data` are JSON. */
void mr_rpc_reply(mr_rpc_call *call, const char *result);
void mr_rpc_refuse(mr_rpc_call *call, int64_t code, const char *message, const char *data);
void mr_rpc_send(mr_rpc *rpc, const char *id, const char *method, const char *params);

/* Waits while the other side is far behind with its reading. */
int mr_rpc_keep_pace(mr_rpc *rpc);

/* Cancels the work on an unanswered request. It is refused with `code`, or with 0 not answered. */
void mr_rpc_cancel(mr_rpc *rpc, const mr_json *id, int64_t code);

/* The message of the failure just recorded, with the stderr that came with it. */
const char *mr_rpc_failure_text(void);

#endif
