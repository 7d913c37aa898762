/* One run of an operation: made on a host's thread, run as a task, ended by one last message. */
#ifndef MR_API_CALL_H
#define MR_API_CALL_H

#include "api/message.h"

struct mr_call {
    atomic_int references;
    mr_arena *arena;
    moor_client *client;
    const mr_operation *operation;
    void *args;
    uint64_t id;
    bool narrow;
    int64_t deadline;
    int cancel_fd;
    mr_message *last; /* made beforehand, so that the call can always end */

    /* Under the client's mutex. */
    mr_link link; /* among its calls, or its blocked */
    bool aborted;
    mr_chain queue; /* for a blocking call */
    pthread_cond_t news;

    /* The loop's alone. */
    mr_action start, abort, flush;
    mr_watch cancel_watch;
    mr_action cancel;
    mr_task *task;
    mr_timer overdue;
    bool has_ended;    /* `last` is sent, though the task may still be cleaning up */
    mr_message *batch; /* items not sent yet */
    int batches_out;
    mr_signal batch_back;
};

/* A call with zeroed arguments, which the current scope holds a reference to. */
mr_call *mr_call_new(moor_client *client, const mr_operation *operation, bool narrow);
mr_call *mr_call_retain(mr_call *call);
void mr_call_release(mr_call *call);

/* Sends it to the loop, once its arguments are set. If this works, its last message will come. */
int mr_call_start(mr_call *call);

/* With the client's mutex held. */
void mr_call_abort(mr_call *call);

#endif
