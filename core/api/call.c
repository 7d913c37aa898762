#include "api/call.h"

#include <poll.h>
#include <stdlib.h>

#include "api/object.h"
#include "api/plugin.h"
#include "api/upcall.h"

enum { OVERDUE_MS = 500, OVERDUE_LOOK_MS = 50 };

mr_call *mr_call_retain(mr_call *call)
{
    atomic_fetch_add(&call->references, 1);
    return call;
}

void mr_call_release(mr_call *call)
{
    if (atomic_fetch_sub(&call->references, 1) != 1)
        return;
    moor_client *client = call->client;
    mr_arena_free(call->arena);
    mr_close(&call->cancel_fd);
    pthread_cond_destroy(&call->news);
    free(call);
    mr_client_release(client);
}

static void release_call(void *call)
{
    mr_call_release(call);
}

mr_call *mr_call_new(moor_client *client, const mr_operation *operation, bool narrow)
{
    mr_call *call = calloc(1, sizeof *call);
    if (!call)
        mr_out_of_memory();
    call->references = 1;
    call->client = mr_client_retain(client);
    call->operation = operation;
    call->narrow = narrow;
    call->cancel_fd = -1;
    pthread_cond_init(&call->news, NULL);
    mr_defer(release_call, call);

    MR_WITHIN(&call->arena);
    call->args = mr_alloc(operation->arguments.size);
    return call;
}

static int check_open(const mr_call *call)
{
    const mr_client *core = &call->client->core;
    const char *name = call->operation->name;
    if (core->closed)
        return mr_fail(MOOR_CLOSED, "the client is closed");
    if (!core->store && !mr_equal(name, "client.open") && !mr_equal(name, "client.close"))
        return mr_fail(MOOR_CLOSED, "the client is not open");
    return 0;
}

static int run_call(void *arg)
{
    mr_call *call = arg;
    const mr_operation *operation = call->operation;
    MR_TRY(check_open(call));
    mr_deadline(call->deadline);
    MR_TRY(mr_task_check());
    mr_call_relay_callbacks(call);
    mr_call_relay_plugins(call);

    void *result = operation->result ? mr_alloc(operation->result->size) : NULL;
    MR_TRY(operation->run(&call->client->core, call->args, result));
    if (call->has_ended)
        return 0;
    if (call->narrow)
        mr_message_add(call->last, operation->result, result);
    else if (result)
        call->last->reply = mr_object_new(operation->result, result, call->client);
    return 0;
}

static int encode_error(void *arg)
{
    mr_message *message = arg;
    mr_message_add(message, &mr_error_type, message->error);
    return 0;
}

static void set_error(mr_message *message, const mr_failure *failure)
{
    static const char no_memory[] = "{\"code\":\"no_memory\",\"message\":\"out of memory\"}";
    moor_error view = mr_failure_view(failure);
    message->public.kind = MOOR_MESSAGE_ERROR;
    message->error = message->json ? &view : mr_error_new(failure);
    if (!message->json)
        return;
    if (mr_enter(encode_error, message, NULL)) {
        message->json = NULL;
        message->public.json = no_memory;
        message->public.json_size = sizeof no_memory - 1;
    }
    message->error = NULL;
}

static void stop_cancel_watch(mr_call *call)
{
    if (call->cancel_watch.action)
        mr_watch_stop(&call->cancel_watch);
    call->cancel_watch.action = NULL;
    mr_unlink(&call->cancel.link);
}

static void send_last_message(mr_call *call, const mr_failure *failure)
{
    call->has_ended = true;
    mr_unlink(&call->overdue.action.link);
    stop_cancel_watch(call);
    mr_call_flush(call);
    if (failure)
        set_error(call->last, failure);
    if (call->narrow) {
        pthread_mutex_lock(&call->client->mutex);
        mr_unlink(&call->link);
        pthread_mutex_unlock(&call->client->mutex);
    }
    mr_message_send(call->last);
}

static void end_call(void *arg, const mr_failure *failure)
{
    mr_call *call = arg;
    call->task = NULL;
    if (call->has_ended)
        mr_call_release(call);
    else
        send_last_message(call, failure);
}

/* Clean-up that takes long, as at a silent service or a locked store, goes on without the caller.
 */
static void end_if_cleaning_up(mr_action *action)
{
    static const mr_failure late = {MOOR_DEADLINE, true, "the deadline passed"};
    static const mr_failure cancelled = {MOOR_CANCELLED, false, "the call was cancelled"};
    mr_call *call = MR_OWNER(action, mr_call, overdue.action);
    if (mr_task_is_cleaning_up(call->task))
        send_last_message(mr_call_retain(call), call->deadline <= mr_now() ? &late : &cancelled);
    else
        mr_timer_start(&call->overdue, mr_now() + OVERDUE_LOOK_MS);
}

static void cancel_call(mr_call *call)
{
    mr_task_cancel(call->task, MOOR_CANCELLED);
    if (!call->has_ended && call->deadline > mr_now())
        mr_timer_start(&call->overdue, mr_now() + OVERDUE_MS);
}

static void cancel_triggered(mr_action *action)
{
    mr_call *call = MR_OWNER(action, mr_call, cancel);
    stop_cancel_watch(call);
    cancel_call(call);
}

static bool watch_cancel(mr_call *call)
{
    call->cancel.run = cancel_triggered;
    call->cancel_watch = (mr_watch){&call->cancel, call->cancel_fd, POLLIN, NULL};
    if (!mr_watch_start(&call->cancel_watch))
        call->cancel_watch.action = NULL;
    return call->cancel_watch.action;
}

static void begin_call(mr_action *action)
{
    static const mr_failure no_memory = {.code = MOOR_NO_MEMORY, .message = "out of memory"};
    mr_call *call = MR_OWNER(action, mr_call, start);
    if (call->cancel_fd < 0 || watch_cancel(call))
        call->task = mr_task_start(run_call, call, end_call);
    call->overdue.action.run = end_if_cleaning_up;
    if (!call->task)
        end_call(call, &no_memory);
    else if (call->deadline < MR_NEVER - OVERDUE_MS)
        mr_timer_start(&call->overdue, call->deadline + OVERDUE_MS);
}

int mr_call_start(mr_call *call)
{
    moor_client *client = call->client;
    call->deadline = mr_in_seconds(((mr_call_options *)call->args)->deadline);
    call->last = mr_message_new(client, call, MOOR_MESSAGE_RESULT, call->narrow);
    call->start.run = begin_call;

    pthread_mutex_lock(&client->mutex);
    bool posted = mr_loop_post(client->loop, &call->start);
    if (posted)
        mr_chain_append(call->narrow ? &client->calls : &client->blocked, &call->link);
    pthread_mutex_unlock(&client->mutex);
    if (posted)
        return 0;
    mr_message_release(call->last);
    return mr_fail(MOOR_CLOSED, "the client is closed");
}

static void abort_arrived(mr_action *action)
{
    mr_call *call = MR_OWNER(action, mr_call, abort);
    if (call->task)
        cancel_call(call);
    mr_call_release(call);
}

void mr_call_abort(mr_call *call)
{
    if (call->aborted)
        return;
    call->aborted = true;
    call->abort.run = abort_arrived;
    mr_call_retain(call);
    if (!mr_loop_post(call->client->loop, &call->abort))
        mr_call_release(call);
}
