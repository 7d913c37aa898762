/*
 * What the loop sends to the host. A message goes out through a queue and, unless it ends a call,
 * comes back to the loop, with or without a reply, to say that the host has dealt with it.
 */
#ifndef MR_API_MESSAGE_H
#define MR_API_MESSAGE_H

#include "api/client.h"

typedef struct mr_call mr_call;

typedef struct mr_message {
    moor_message public;
    mr_action action; /* its link is in a queue of the client's, and then in the loop's */
    mr_arena *arena;
    moor_client *client;
    mr_call *call; /* NULL for a plug-in's */

    /* The argument: as JSON for the narrow entry, otherwise as structs. */
    mr_buf *json, *bytes;
    mr_list *items;
    const mr_callback *callback;
    const mr_method *method;
    const void *table;

    /* The reply, written by the host's thread. */
    mr_bytes reply_json, reply_bytes;
    bool reply_lost; /* for lack of memory to keep it */
    void *reply;
    int choice;
    const moor_error *error;

    /* The loop's alone. */
    mr_task *waiter;
    bool is_back;
} mr_message;

/* For mr_message_release(). `narrow` says whether it carries JSON. */
mr_message *mr_message_new(moor_client *client, mr_call *call, moor_message_kind kind, bool narrow);
void mr_message_release(mr_message *message);

/* Adds an argument. If memory runs out, the message stays as it was. */
void mr_message_add(mr_message *message, const mr_type *type, const void *value);

/* Hands it to the host. It cannot fail. */
void mr_message_send(mr_message *message);

/*
 * Sends it with one argument (or none) and waits for it to come back. It then belongs to the
 * current scope.
 */
int mr_message_exchange(mr_message *message, const mr_type *type, const void *value);

/* The "result" of a reply on the narrow entry; fails with its "error". */
int mr_message_read_reply(const mr_message *message, const mr_json **result);

/* For the host's threads. */
mr_message *mr_message_take(moor_client *client, mr_chain *queue);
void mr_message_return(mr_message *message);

#endif
