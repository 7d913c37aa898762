#include "serve/rpc.h"

#include <fcntl.h>
#include <limits.h>

#include "io/fd.h"

enum { LINE_MIB = 64, READ_SIZE = 64 << 10, MOST_JOBS = 256, MOST_QUEUED = 1 << 20 };
enum { RESOURCE_NOT_FOUND = -32002 };

struct mr_rpc {
    int input, output, output_flags;
    int (*handle)(mr_rpc_call *call);
    void *server;
    mr_task *owner;
    mr_chain jobs;
    size_t job_count;
    mr_buf *queued, *writing;
    mr_signal changed; /* either of the two */
};

typedef struct {
    mr_rpc_call call;
    mr_link link;
    mr_arena *arena;
    mr_task *task;
} rpc_job;

static void queue_message(mr_rpc *rpc, const char *members)
{
    mr_buf_printf(rpc->queued, "{\"jsonrpc\":\"2.0\",%s}\n", members);
    mr_signal_raise(&rpc->changed);
}

void mr_rpc_reply(mr_rpc_call *call, const char *result)
{
    if (call->id)
        queue_message(call->rpc, mr_json_format("'id':%j,'result':%j", call->id, result));
    call->id = NULL;
}

void mr_rpc_refuse(mr_rpc_call *call, int64_t code, const char *message, const char *data)
{
    if (call->id)
        queue_message(call->rpc,
                      mr_json_format("'id':%j,'error':{'code':%d,'message':%s%j}", call->id, code,
                                     message, data ? mr_json_format(",'data':%j", data) : ""));
    call->id = NULL;
}

void mr_rpc_send(mr_rpc *rpc, const char *id, const char *method, const char *params)
{
    MR_SCOPE;
    queue_message(rpc, mr_json_format("%j'method':%s,'params':%j",
                                      id ? mr_json_format("'id':%j,", id) : "", method, params));
}

int mr_rpc_keep_pace(mr_rpc *rpc)
{
    while (rpc->queued->size > MOST_QUEUED)
        MR_TRY(mr_signal_wait(&rpc->changed, MR_NEVER));
    return 0;
}

void mr_rpc_cancel(mr_rpc *rpc, const mr_json *id, int64_t code)
{
    const char *wanted = mr_json_text(id);
    for (mr_link *link = rpc->jobs.first; link && wanted; link = link->next) {
        rpc_job *job = MR_OWNER(link, rpc_job, link);
        if (!mr_equal(job->call.id, wanted))
            continue;
        if (code)
            mr_rpc_refuse(&job->call, code, "Request cancelled", NULL);
        job->call.id = NULL;
        mr_task_cancel(job->task, MOOR_CANCELLED);
    }
}

const char *mr_rpc_failure_text(void)
{
    const mr_failure *failure = mr_failed();
    return mr_format("%s%s%s", failure->message, *failure->err ? "\n" : "", failure->err);
}

static int handle_call(void *call)
{
    return ((mr_rpc_call *)call)->rpc->handle(call);
}

static int run_rpc_job(void *arg)
{
    mr_rpc_call *call = arg;
    int code = mr_scoped(handle_call, call);
    if (code && !mr_task_check())
        mr_rpc_refuse(call,
                      code == MOOR_INVALID     ? MR_RPC_INVALID_PARAMS
                      : code == MOOR_NOT_FOUND ? RESOURCE_NOT_FOUND
                                               : MR_RPC_INTERNAL_ERROR,
                      mr_rpc_failure_text(), NULL);
    return 0;
}

static void rpc_job_ended(void *arg, const mr_failure *failure)
{
    (void)failure;
    rpc_job *job = arg;
    mr_unlink(&job->link);
    job->call.rpc->job_count--;
    mr_task_wake(job->call.rpc->owner);
    mr_arena_free(job->arena);
}

/* Returns whether it is one to handle. Anything else is refused, under its id if that is readable.
 */
static bool read_call(mr_rpc_call *call, mr_bytes line)
{
    int code = mr_json_parse(line, &call->message);
    const mr_json *message = call->message, *id = mr_json_get(message, "id");
    bool has_id = mr_json_is(id, MR_JSON_STRING) || mr_json_is(id, MR_JSON_NUMBER);
    call->method = mr_json_string(mr_json_get(message, "method"));
    call->params = mr_json_get(message, "params");
    if (!code && !call->method && (mr_json_get(message, "result") || mr_json_get(message, "error")))
        return true;

    bool is_valid = !code && call->method && (has_id || !id) &&
                    mr_equal(mr_json_string(mr_json_get(message, "jsonrpc")), "2.0");
    call->id = has_id ? mr_json_text(id) : is_valid ? NULL : "null";
    if (code)
        mr_rpc_refuse(call, MR_RPC_PARSE_ERROR, mr_failed()->message, NULL);
    else if (!is_valid)
        mr_rpc_refuse(call, MR_RPC_INVALID_REQUEST, "This is not one JSON-RPC 2.0 message", NULL);
    else if (call->id && call->rpc->job_count >= MOST_JOBS)
        mr_rpc_refuse(call, MR_RPC_INTERNAL_ERROR,
                      mr_format("%d requests are already under way", MOST_JOBS), NULL);
    else
        return true;
    return false;
}

static void take_line(mr_rpc *rpc, mr_bytes line)
{
    MR_SCOPE;
    rpc_job *job = MR_NEW(rpc_job);
    job->call = (mr_rpc_call){.rpc = rpc, .server = rpc->server};
    line = mr_without_bom(line);
    if (strspn(line.data, " \t\r") >= line.size || !read_call(&job->call, line))
        return;
    job->task = mr_task_start(run_rpc_job, job, rpc_job_ended);
    if (!job->task)
        mr_out_of_memory();
    job->arena = mr_scope_keep();
    mr_chain_append(&rpc->jobs, &job->link);
    rpc->job_count++;
}

static void refuse_long_line(mr_rpc *rpc, mr_bytes line)
{
    MR_SCOPE;
    const mr_json *start;
    mr_json_parse((mr_bytes){line.data, READ_SIZE}, &start);
    const char *id = mr_json_text(mr_json_get(start, "id"));
    mr_rpc_refuse(&(mr_rpc_call){rpc, .id = id ? id : "null"}, MR_RPC_INVALID_REQUEST,
                  mr_format("The message is larger than %d MiB", LINE_MIB), NULL);
}

static int read_messages(void *arg)
{
    mr_rpc *rpc = arg;
    mr_buf *line = mr_buf_new();
    char *chunk = mr_alloc_raw(READ_SIZE);
    bool skipping = false;
    for (size_t size = 1; size;) {
        MR_TRY(mr_read(rpc->input, chunk, READ_SIZE, &size));
        mr_bytes rest = size ? (mr_bytes){chunk, size} : mr_text("\n");
        while (rest.size) {
            const char *end = memchr(rest.data, '\n', rest.size);
            size_t taken = end ? (size_t)(end + 1 - rest.data) : rest.size;
            if (!skipping)
                mr_buf_add(line, rest.data, taken);
            rest = (mr_bytes){rest.data + taken, rest.size - taken};
            if (line->size > (size_t)LINE_MIB << 20) {
                refuse_long_line(rpc, mr_buf_bytes(line));
                skipping = true;
            } else if (end && !skipping) {
                take_line(rpc, (mr_bytes){line->data, line->size - 1});
                MR_TRY(mr_yield()); /* what needs no waiting is answered before more is taken */
                MR_TRY(mr_rpc_keep_pace(rpc));
            }
            if (end || skipping)
                mr_buf_drop(line, line->size);
            skipping &= !end;
        }
    }
    return 0;
}

/* The only writer, so that a handler which is cancelled cannot leave half a line. */
static int write_messages(void *arg)
{
    mr_rpc *rpc = arg;
    for (;;) {
        while (!rpc->queued->size)
            MR_TRY(mr_signal_wait(&rpc->changed, MR_NEVER));
        mr_buf *full = rpc->queued;
        rpc->queued = rpc->writing;
        rpc->writing = full;
        MR_TRY(mr_write(rpc->output, mr_buf_bytes(full)));
        mr_buf_drop(full, full->size);
        mr_signal_raise(&rpc->changed);
    }
}

static void end_jobs(void *arg)
{
    mr_rpc *rpc = arg;
    for (mr_link *link = rpc->jobs.first; link; link = link->next)
        mr_task_cancel(MR_OWNER(link, rpc_job, link)->task, MOOR_CLOSED);
    while (rpc->job_count)
        mr_wait_regardless();
}

static void restore_output(void *arg)
{
    const mr_rpc *rpc = arg;
    fcntl(rpc->output, F_SETFL, rpc->output_flags);
}

static int take_descriptor(int64_t given, const char *name, int *fd)
{
    if (given < 0 || given > INT_MAX || fcntl((int)given, F_GETFD) < 0)
        return mr_fail(MOOR_INVALID, "%s: is not an open descriptor", name);
    *fd = (int)given;
    return 0;
}

static int take_input(mr_rpc *rpc, const mr_task *writer)
{
    MR_SCOPE;
    mr_defer(end_jobs, rpc);
    mr_task *reader = mr_task_fork(read_messages, rpc);
    while (!mr_task_ended(reader) && !mr_task_ended(writer))
        MR_TRY(mr_wait(MR_NEVER));
    return mr_task_ended(reader) ? mr_task_join(reader) : 0;
}

int mr_rpc_serve(int64_t input_fd, int64_t output_fd, int (*handle)(mr_rpc_call *call),
                 void *server)
{
    mr_rpc rpc = {.handle = handle, .server = server, .owner = mr_task_current()};
    MR_TRY(take_descriptor(input_fd, "reading", &rpc.input));
    MR_TRY(take_descriptor(output_fd, "writing", &rpc.output));
    MR_SCOPE;
    rpc.queued = mr_buf_new();
    rpc.writing = mr_buf_new();
    rpc.output_flags = fcntl(rpc.output, F_GETFL);
    mr_defer(restore_output, &rpc);
    fcntl(rpc.output, F_SETFL, rpc.output_flags | O_NONBLOCK);

    mr_task *writer = mr_task_fork(write_messages, &rpc);
    MR_TRY(take_input(&rpc, writer));
    while (!mr_task_ended(writer) && (rpc.queued->size || rpc.writing->size))
        MR_TRY(mr_signal_wait(&rpc.changed, MR_NEVER));
    int code = mr_task_ended(writer) ? mr_task_join(writer) : 0;
    return code == MOOR_CLOSED ? mr_task_check() : code; /* a reader may simply leave */
}
