/*
 * The narrow entry, for bindings and for programs with an event loop of their own: every
 * operation by name, with JSON arguments. Nothing here blocks, except where it says so, and any
 * thread may call it. bindings/README.md gives the JSON form of each type.
 */
#ifndef MOORAGE_ASYNC_H
#define MOORAGE_ASYNC_H

#include <moorage/types.h>

MOOR_BEGIN_DECLS

typedef enum {
    /* The call worked: `json` is its result, or null. No more messages follow for it. */
    MOOR_MESSAGE_RESULT = 1,
    /* The call failed: `json` is an Error. No more messages follow for it. */
    MOOR_MESSAGE_ERROR = 2,
    /*
     * `json` is an array of arguments for the call's callback `name`, or of the items that it
     * yields if `name` is "each". A call pauses while two of these have not been freed.
     */
    MOOR_MESSAGE_ITEMS = 3,
    /* `json` is the argument for the call's callback `name`, which wants moor_reply(). */
    MOOR_MESSAGE_QUESTION = 4,
    /* `json` is the argument for the method `name` of a plug-in, which wants moor_reply(). */
    MOOR_MESSAGE_PLUGIN = 5,
} moor_message_kind;

typedef struct moor_message {
    size_t struct_size;
    moor_message_kind kind;
    /* The id given to moor_submit(), or the plug-in's `self`. */
    uint64_t id;
    const char *name;
    const char *json;
    size_t json_size;
    /* In `json`, a value of type bytes is [offset, size] within these. */
    const char *bytes;
    size_t bytes_size;
} moor_message;

/* Makes a client whose first call must be "client.open", and whose last is "client.close". */
MOOR_API moor_error *moor_client_new(moor_client **out);

/*
 * Cancels whatever still runs, waits for the client's threads, and frees it: at once, after
 * "client.close". Messages already received stay valid. Accepts NULL.
 */
MOOR_API void moor_client_free(moor_client *client);

/* A descriptor that is readable while moor_receive() has something. Do not read or close it. */
MOOR_API int moor_client_fd(const moor_client *client);

/*
 * Starts an operation, such as "sandbox.exec", under an id that no running call has. The inputs are
 * copied. Unless this returns an error, exactly one RESULT or ERROR message follows.
 */
MOOR_API moor_error *moor_submit(moor_client *client, uint64_t id, const char *operation,
                                 const char *json, size_t json_size, const char *bytes,
                                 size_t bytes_size);

/* Asks a call to stop. Its last message says what happened. An unknown id is ignored. */
MOOR_API void moor_abort(moor_client *client, uint64_t id);

/* Takes the next message, or returns NULL. It also runs the methods of plug-ins written in C. */
MOOR_API moor_message *moor_receive(moor_client *client);

/* Answers with {"result": ...} or {"error": Error}, and frees the message. */
MOOR_API void moor_reply(moor_message *message, const char *json, size_t json_size,
                         const char *bytes, size_t bytes_size);

/* Frees a message. One that wanted a reply has failed. Accepts NULL. */
MOOR_API void moor_message_free(moor_message *message);

MOOR_END_DECLS

#endif
