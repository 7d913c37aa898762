#include "api/message.h"

#include <stdlib.h>

#include "api/call.h"

static void message_came_back(mr_action *action)
{
    mr_message *message = MR_OWNER(action, mr_message, action);
    message->is_back = true;
    if (message->public.kind == MOOR_MESSAGE_ITEMS) {
        message->call->batches_out--;
        mr_signal_raise(&message->call->batch_back);
    }
    if (message->waiter)
        mr_task_wake(message->waiter);
    else
        mr_message_release(message);
}

static int prepare_body(void *arg)
{
    mr_message *message = arg;
    MR_WITHIN(&message->arena);
    if (!message->public.json) {
        message->items = mr_list_new();
        return 0;
    }
    message->bytes = mr_buf_new();
    message->json = mr_buf_new();
    if (message->public.kind == MOOR_MESSAGE_ITEMS)
        mr_buf_puts(message->json, "[");
    message->public.json_size = message->json->size;
    return 0;
}

mr_message *mr_message_new(moor_client *client, mr_call *call, moor_message_kind kind, bool narrow)
{
    mr_message *message = calloc(1, sizeof *message);
    if (!message)
        mr_out_of_memory();
    message->public = (moor_message){sizeof(moor_message), kind, call ? call->id : 0, "",
                                     .json = narrow ? "" : NULL};
    message->action.run = message_came_back;
    message->client = mr_client_retain(client);
    message->call = call ? mr_call_retain(call) : NULL;
    if (mr_protect(prepare_body, message)) {
        mr_message_release(message);
        mr_out_of_memory();
    }
    return message;
}

void mr_message_release(mr_message *message)
{
    moor_client *client = message->client;
    if (message->call)
        mr_call_release(message->call);
    mr_arena_free(message->arena);
    free(message);
    mr_client_release(client);
}

void mr_message_add(mr_message *message, const mr_type *type, const void *value)
{
    if (message->items) {
        MR_WITHIN(&message->arena);
        mr_list_add(message->items, type ? mr_copy(type, value) : NULL);
        return;
    }
    MR_SCOPE;
    mr_buf *json = message->json;
    mr_buf_resize(json, message->public.json_size);
    if (json->size > 1)
        mr_buf_puts(json, ",");
    if (type)
        mr_encode(json, type, value, message->bytes);
    else
        mr_buf_puts(json, "null");
    mr_buf_reserve(json, 1); /* for the closing bracket */
    message->public.json_size = json->size;
}

static void seal(mr_message *message)
{
    moor_message *public = &message->public;
    mr_buf_resize(message->json, public->json_size);
    if (public->kind == MOOR_MESSAGE_ITEMS)
        mr_buf_puts(message->json, "]");
    public->json = message->json->data;
    public->json_size = message->json->size;
    public->bytes = message->bytes->data;
    public->bytes_size = message->bytes->size;
}

void mr_message_send(mr_message *message)
{
    moor_client *client = message->client;
    bool narrow = message->public.json;
    if (message->json)
        seal(message);

    pthread_mutex_lock(&client->mutex);
    if (narrow) {
        mr_chain_append(&client->messages, &message->action.link);
    } else if (message->call) {
        mr_chain_append(&message->call->queue, &message->action.link);
        pthread_cond_signal(&message->call->news);
    } else {
        mr_chain_append(&client->chores, &message->action.link);
        for (mr_link *link = client->blocked.first; link; link = link->next)
            pthread_cond_signal(&MR_OWNER(link, mr_call, link)->news);
    }
    mr_client_update_fd(client);
    pthread_mutex_unlock(&client->mutex);
}

/* One that the host still holds is released when it comes back. */
static void stop_waiting(void *resource)
{
    mr_message *message = resource;
    if (message->waiter && !message->is_back)
        message->waiter = NULL;
    else
        mr_message_release(message);
}

int mr_message_exchange(mr_message *message, const mr_type *type, const void *value)
{
    mr_defer(stop_waiting, message);
    MR_TRY(mr_task_check());
    if (message->client->deserted)
        return mr_fail(MOOR_CLOSED, "the client is closed");
    mr_message_add(message, type, value);
    message->waiter = mr_task_current();
    mr_message_send(message);
    while (!message->is_back && !message->client->deserted)
        MR_TRY(mr_wait(MR_NEVER));
    return message->is_back ? 0 : mr_fail(MOOR_CLOSED, "the client is closed");
}

int mr_message_read_reply(const mr_message *message, const mr_json **result)
{
    const mr_json *reply;
    if (message->reply_lost)
        mr_out_of_memory();
    if (!message->reply_json.data)
        return mr_fail(MOOR_PLUGIN, "%s gave no reply", message->public.name);
    MR_TRY(mr_json_parse(message->reply_json, &reply));
    *result = mr_json_get(reply, "result");

    const mr_json *given = mr_json_get(reply, "error");
    moor_error error = {0};
    if (!given)
        return 0;
    MR_TRY(mr_decode(&mr_error_type, given, (mr_bytes){0}, &error));
    return mr_fail_with(&error);
}

mr_message *mr_message_take(moor_client *client, mr_chain *queue)
{
    pthread_mutex_lock(&client->mutex);
    mr_link *link = mr_chain_take(queue);
    mr_client_update_fd(client);
    pthread_mutex_unlock(&client->mutex);
    return link ? MR_OWNER(link, mr_message, action.link) : NULL;
}

void mr_message_return(mr_message *message)
{
    /* The loop may release the message, and so its client, before the post has returned. */
    moor_client *client = mr_client_retain(message->client);
    if (message->public.kind <= MOOR_MESSAGE_ERROR || !mr_loop_post(client->loop, &message->action))
        mr_message_release(message);
    mr_client_release(client);
}
