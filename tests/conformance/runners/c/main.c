/* Reads requests, and makes each call on a thread of its own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runner.h"

enum { MAX_CALLS = 1 << 14 };

/* Both by the id of a call. */
static void *_Atomic handles[MAX_CALLS];
static moor_cancel *cancels[MAX_CALLS];

static int64_t number(const mr_json *request, const char *name)
{
    return mr_json_int(mr_json_get(request, name));
}

void keep_handle(call *c, void *handle, const char *fields)
{
    handles[c->id] = handle;
    c->result = fields;
}

static const char *make_call(call *c)
{
    const char *receiver = mr_json_string(mr_json_get(c->request, "receiver"));
    const char *method = mr_json_string(mr_json_get(c->request, "method"));
    const operation *op = operations;
    while (op->method && !(mr_equal(op->receiver, receiver) && mr_equal(op->method, method)))
        op++;
    if (!op->method)
        return mr_json_format("{'id':%d,'broken':'no such method'}", c->id);

    moor_error *error = op->make(c);
    bool left_early = error && error->code == MOOR_CANCELLED && has_enough(c);
    const char *problem = left_early ? NULL : describe(&mr_error_type, error);
    moor_error_free(error);
    return problem ? mr_json_format("{'id':%d,'error':%j}", c->id, problem)
                   : mr_json_format("{'id':%d,'result':%j}", c->id, c->result);
}

static int answer(void *c)
{
    send_message(make_call(c));
    return 0;
}

static void run(mr_job job, void *arg)
{
    mr_failure failure;
    if (mr_enter(job, arg, &failure)) {
        fprintf(stderr, "%s\n", failure.message);
        _Exit(1);
    }
}

static void *call_thread(void *c)
{
    run(answer, c);
    mr_arena_free(((call *)c)->arena);
    return NULL;
}

static int take_request(void *line)
{
    call *c = MR_NEW(call);
    MR_TRY(mr_json_parse(mr_text(mr_strdup(line)), &c->request));
    if (number(c->request, "cancel")) {
        moor_cancel_trigger(cancels[number(c->request, "cancel")]);
        return 0;
    }
    c->id = number(c->request, "id");
    if (c->id >= MAX_CALLS)
        return mr_fail(MOOR_LIMIT, "a scenario may make %d calls", MAX_CALLS);
    c->receiver = handles[number(c->request, "on")];
    if (mr_json_get(c->request, "cancellable"))
        c->cancel = cancels[c->id] = moor_cancel_new();
    c->arena = mr_scope_keep();

    pthread_t thread;
    if (pthread_create(&thread, NULL, call_thread, c) || pthread_detach(thread))
        return mr_fail(MOOR_IO, "cannot start a thread");
    return 0;
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0)
        run(take_request, line);
    free(line);
    return 0;
}
