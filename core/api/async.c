/* The narrow entry: operations by name, with JSON. */
#include <unistd.h>

#include "api/object.h"
#include "api/plugin.h"

typedef struct {
    moor_client *client;
    uint64_t id;
    const char *operation;
    mr_bytes json, bytes;
} submission;

typedef struct {
    mr_message *message;
    mr_bytes json, bytes;
} host_reply;

static mr_bytes copy_bytes(mr_bytes bytes)
{
    return (mr_bytes){mr_memdup(bytes.data, bytes.size), bytes.size};
}

static int decode_arguments(mr_call *call, const submission *given)
{
    MR_WITHIN(&call->arena);
    const mr_json *json;
    MR_TRY(mr_json_parse(given->json.size ? given->json : mr_text("{}"), &json));
    return mr_decode(&call->operation->arguments, json, copy_bytes(given->bytes), call->args);
}

static int submit_call(void *arg)
{
    const submission *given = arg;
    MR_TRY(mr_client_check(given->client));
    MR_EACH (const mr_operation, operation, mr_operations) {
        if (!mr_equal(operation->name, given->operation))
            continue;
        mr_call *call = mr_call_new(given->client, operation, true);
        call->id = given->id;
        MR_TRY(decode_arguments(call, given));
        return mr_call_start(call);
    }
    return mr_fail(MOOR_INVALID, "there is no operation \"%s\"",
                   given->operation ? given->operation : "");
}

moor_error *moor_submit(moor_client *client, uint64_t id, const char *operation, const char *json,
                        size_t json_size, const char *bytes, size_t bytes_size)
{
    submission given = {client, id, operation, {json, json_size}, {bytes, bytes_size}};
    return mr_entry(submit_call, &given);
}

void moor_abort(moor_client *client, uint64_t id)
{
    if (client->pid != getpid())
        return;
    pthread_mutex_lock(&client->mutex);
    for (mr_link *link = client->calls.first; link; link = link->next) {
        mr_call *call = MR_OWNER(link, mr_call, link);
        if (call->id == id) {
            mr_call_abort(call);
            break;
        }
    }
    pthread_mutex_unlock(&client->mutex);
}

moor_message *moor_receive(moor_client *client)
{
    if (client->pid != getpid())
        return NULL;
    mr_message *message;
    while ((message = mr_message_take(client, &client->chores)))
        mr_plugin_serve(message);
    message = mr_message_take(client, &client->messages);
    return message ? &message->public : NULL;
}

static int keep_reply(void *arg)
{
    host_reply *reply = arg;
    MR_WITHIN(&reply->message->arena);
    reply->message->reply_bytes = copy_bytes(reply->bytes);
    reply->message->reply_json = copy_bytes(reply->json);
    return 0;
}

void moor_reply(moor_message *message, const char *json, size_t json_size, const char *bytes,
                size_t bytes_size)
{
    host_reply reply = {
        MR_OWNER(message, mr_message, public), {json, json_size}, {bytes, bytes_size}};
    reply.message->reply_lost = mr_enter(keep_reply, &reply, NULL);
    moor_message_free(message);
}

void moor_message_free(moor_message *message)
{
    if (message && MR_OWNER(message, mr_message, public)->client->pid == getpid())
        mr_message_return(MR_OWNER(message, mr_message, public));
}
