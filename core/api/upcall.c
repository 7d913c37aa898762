#include "api/upcall.h"

enum { BATCHES_AHEAD = 2, BATCH_ITEMS = 1024, BATCH_BYTES = 256 * 1024 };

void mr_call_flush(mr_call *call)
{
    mr_unlink(&call->flush.link);
    if (!call->batch)
        return;
    call->batches_out++;
    mr_message_send(call->batch);
    call->batch = NULL;
}

static void flush_due(mr_action *action)
{
    mr_call_flush(MR_OWNER(action, mr_call, flush));
}

void mr_call_relay_callbacks(mr_call *call)
{
    call->flush.run = flush_due;
    ((mr_call_options *)call->args)->payload = call;
    for (const mr_callback *callback = call->operation->callbacks; callback->name; callback++)
        if (MR_MEMBER(mr_function, call->args, callback) || mr_equal(callback->name, "each"))
            MR_MEMBER(mr_function, call->args, callback) = callback->relay;
}

static mr_message *callback_message(mr_call *call, const mr_callback *callback,
                                    moor_message_kind kind)
{
    mr_message *message = mr_message_new(call->client, call, kind, call->narrow);
    message->public.name = callback->name;
    message->callback = callback;
    return message;
}

static bool is_full(const mr_message *batch)
{
    return batch->items ? batch->items->count >= BATCH_ITEMS
                        : batch->json->size + batch->bytes->size >= BATCH_BYTES;
}

int mr_call_emit(mr_call *call, int index, const void *item)
{
    const mr_callback *callback = &call->operation->callbacks[index];
    if (call->has_ended)
        return mr_fail(MOOR_CANCELLED, "the call has ended");
    while (!call->batch || call->batch->callback != callback || is_full(call->batch)) {
        mr_call_flush(call);
        if (call->batches_out >= BATCHES_AHEAD) {
            MR_TRY(mr_signal_wait(&call->batch_back, MR_NEVER));
            continue;
        }
        call->batch = callback_message(call, callback, MOOR_MESSAGE_ITEMS);
        mr_loop_soon(&call->flush);
    }
    mr_message_add(call->batch, callback->item, item);
    return 0;
}

int mr_call_ask(mr_call *call, int index, const void *item)
{
    MR_SCOPE;
    const mr_callback *callback = &call->operation->callbacks[index];
    if (call->has_ended)
        return 0;
    mr_call_flush(call);
    mr_message *question = callback_message(call, callback, MOOR_MESSAGE_QUESTION);
    if (mr_message_exchange(question, callback->item, item))
        return 0;
    if (!call->narrow)
        return mr_enum_name(callback->reply, question->choice) ? question->choice : 0;

    const mr_json *choice = NULL;
    if (mr_message_read_reply(question, &choice))
        return 0;
    return mr_enum_value(callback->reply, mr_json_string(choice));
}
