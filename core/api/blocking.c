#include "api/blocking.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/object.h"
#include "api/plugin.h"

struct moor_cancel {
    int fd;
};

moor_cancel *moor_cancel_new(void)
{
    moor_cancel *cancel = malloc(sizeof *cancel);
    if (!cancel)
        return NULL;
    cancel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (cancel->fd >= 0)
        return cancel;
    free(cancel);
    return NULL;
}

void moor_cancel_trigger(moor_cancel *cancel)
{
    int saved = errno;
    eventfd_write(cancel->fd, 1);
    errno = saved;
}

void moor_cancel_free(moor_cancel *cancel)
{
    if (cancel)
        close(cancel->fd);
    free(cancel);
}

typedef struct {
    moor_client *client;
    const mr_operation *operation;
    void *args; /* keeps the host's own callbacks and payload */
    const void *options;
    mr_call *call;
    bool stopped; /* by a callback */
} blocking_call;

static int take_cancel(mr_call *call, const moor_cancel *cancel)
{
    if (poll(&(struct pollfd){.fd = cancel->fd, .events = POLLIN}, 1, 0) > 0)
        return mr_fail(MOOR_CANCELLED, "the call was cancelled");
    call->cancel_fd = fcntl(cancel->fd, F_DUPFD_CLOEXEC, 0);
    return call->cancel_fd < 0 ? mr_fail_errno("cannot watch the cancel") : 0;
}

static int take_options(const blocking_call *blocking)
{
    const mr_operation *operation = blocking->operation;
    mr_call_options *options = blocking->args;
    void *payload = options->payload;
    if (blocking->options && mr_import_sized(options, operation->options_size, blocking->options))
        return mr_explain("options");

    /* An operation that yields takes its callback and payload as arguments. */
    const mr_callback *first = operation->callbacks;
    if (mr_equal(first->name, "each")) {
        options->payload = payload;
        if (!MR_MEMBER(mr_function, blocking->args, first))
            return mr_fail(MOOR_INVALID, "each: is required");
    }
    return 0;
}

static int start_blocking(void *arg)
{
    blocking_call *blocking = arg;
    const mr_type *arguments = &blocking->operation->arguments;
    MR_TRY(mr_client_check(blocking->client));
    MR_TRY(take_options(blocking));

    mr_call *call = mr_call_new(blocking->client, blocking->operation, false);
    memcpy(call->args, blocking->args, arguments->size);
    {
        MR_WITHIN(&call->arena);
        MR_TRY(mr_import(arguments, call->args));
    }
    const mr_call_options *options = call->args;
    if (options->cancel)
        MR_TRY(take_cancel(call, options->cancel));
    MR_TRY(mr_call_start(call));
    blocking->call = call;
    return 0;
}

static mr_message *next_message(mr_call *call)
{
    moor_client *client = call->client;
    pthread_mutex_lock(&client->mutex);
    while (!call->queue.first && !client->chores.first)
        pthread_cond_wait(&call->news, &client->mutex);
    mr_link *link = mr_chain_take(client->chores.first ? &client->chores : &call->queue);
    mr_message *message = MR_OWNER(link, mr_message, action.link);
    if (message == call->last)
        mr_unlink(&call->link);
    mr_client_update_fd(client);
    pthread_mutex_unlock(&client->mutex);
    return message;
}

static void run_callback(blocking_call *blocking, mr_message *message)
{
    const mr_callback *callback = message->callback;
    mr_function function = MR_MEMBER(mr_function, blocking->args, callback);
    void *payload = ((mr_call_options *)blocking->args)->payload;
    for (size_t i = 0; i < message->items->count && !blocking->stopped; i++) {
        message->choice = callback->invoke(function, message->items->items[i], payload);
        if (message->choice && !callback->reply) {
            blocking->stopped = true;
            pthread_mutex_lock(&blocking->client->mutex);
            mr_call_abort(blocking->call);
            pthread_mutex_unlock(&blocking->client->mutex);
        }
    }
    mr_message_return(message);
}

static int fail_as_stopped(void *unused)
{
    (void)unused;
    return mr_fail(MOOR_CANCELLED, "a callback stopped the call");
}

moor_error *mr_blocking_call(moor_client *client, const mr_operation *operation, void *args,
                             const void *options, void **out)
{
    blocking_call blocking = {client, operation, args, options, NULL, false};
    if (out)
        *out = NULL;
    moor_error *error = mr_entry(start_blocking, &blocking);
    if (error)
        return error;

    mr_message *message;
    while ((message = next_message(blocking.call))->public.kind > MOOR_MESSAGE_ERROR) {
        if (message->method)
            mr_plugin_serve(message);
        else
            run_callback(&blocking, message);
    }
    error = (moor_error *)message->error;
    if (blocking.stopped && !error)
        error = mr_entry(fail_as_stopped, NULL);
    if (out && !error)
        *out = message->reply;
    else
        mr_object_free(message->reply);
    mr_message_release(message);
    return error;
}

moor_error *mr_blocking_open(const mr_operation *operation, void *args, const void *options,
                             moor_client **out)
{
    moor_client *client;
    moor_error *error = moor_client_new(&client);
    if (!error)
        error = mr_blocking_call(client, operation, args, options, NULL);
    if (error || !out)
        moor_client_free(client);
    if (out)
        *out = error ? NULL : client;
    return error;
}
