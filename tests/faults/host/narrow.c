/* A step of the job through the narrow entry, as the bindings take it. */
#include <poll.h>
#include <stdio.h>

#include "api/object.h"
#include "faults.h"

static moor_message *await_message(moor_client *client)
{
    moor_message *message;
    while (!(message = moor_receive(client)))
        poll(&(struct pollfd){.fd = moor_client_fd(client), .events = POLLIN}, 1, -1);
    return message;
}

static moor_error *error_in(const moor_message *message)
{
    mr_failure failure = {strstr(message->json, "no_memory") ? MOOR_NO_MEMORY : MOOR_IO};
    snprintf(failure.message, sizeof failure.message, "%s", message->json);
    return mr_error_new(&failure);
}

moor_error *allow_first_request(job *self)
{
    static const char allow[] = "{\"result\":\"allow\"}";
    static const char call[] = "{\"self\":{\"session\":\"" SESSION "\",\"id\":\"" TURN
                               "\"},\"until_waiting\":true,\"on_event\":true,\"on_request\":true}";
    moor_error *error = moor_submit(self->client, 1, "turn.result", call, strlen(call), NULL, 0);
    for (bool ended = error; !ended;) {
        moor_message *message = await_message(self->client);
        ended = message->kind <= MOOR_MESSAGE_ERROR;
        if (message->kind == MOOR_MESSAGE_ERROR)
            error = error_in(message);
        if (message->kind == MOOR_MESSAGE_QUESTION && strstr(message->json, "first"))
            moor_reply(message, allow, strlen(allow), NULL, 0);
        else
            moor_message_free(message);
    }
    return error;
}
