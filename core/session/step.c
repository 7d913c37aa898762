#include "session/step.h"

mr_step *mr_step_new(const mr_session_state *state, int64_t now)
{
    mr_step *step = MR_NEW(mr_step);
    step->state = state ? mr_copy(mr_session_kind.type, state) : MR_NEW(mr_session_state);
    step->now = step->time = now;
    step->entries = mr_list_new();
    step->writes = mr_list_new();
    step->outgoing = mr_buf_new();
    return step;
}

int64_t mr_step_log(mr_step *step, moor_source from, const char *turn, mr_bytes message)
{
    moor_log_entry *entry = mr_alloc_raw(sizeof *entry);
    *entry = (moor_log_entry){
        .seq = ++step->state->last_seq,
        .time = step->time,
        .source = from,
        .turn = turn,
        .message = message.data,
        .message_size = message.size,
    };
    mr_list_add(step->entries, entry);
    step->changed = true;
    return entry->seq;
}

const char *mr_step_turn(const mr_step *step)
{
    const mr_open_turn *turn = mr_current_turn(step->state);
    return turn ? turn->id : NULL;
}

static void send_message(mr_step *step, const char *turn, const char *message)
{
    mr_run *run = step->state->run;
    mr_bytes line = mr_text(message);
    int64_t seq = mr_step_log(step, MOOR_SOURCE_CLIENT, turn, line);
    if (!run->unsent_seq) {
        run->unsent_seq = seq;
        run->unsent_offset = run->outbox;
    }
    run->outbox += (int64_t)line.size + 1;
    mr_buf_add(step->outgoing, line.data, line.size);
    mr_buf_puts(step->outgoing, "\n");
}

int64_t mr_step_call(mr_step *step, const char *turn, const char *method, const char *params)
{
    int64_t id = ++step->state->run->last_call;
    send_message(
        step, turn,
        mr_json_format("{'jsonrpc':'2.0','id':%d,'method':%s,'params':%j}", id, method, params));
    return id;
}

void mr_step_notify(mr_step *step, const char *method, const char *params)
{
    send_message(step, mr_step_turn(step),
                 mr_json_format("{'jsonrpc':'2.0','method':%s,'params':%j}", method, params));
}

void mr_step_reply(mr_step *step, const char *id, const char *result)
{
    send_message(step, mr_step_turn(step),
                 mr_json_format("{'jsonrpc':'2.0','id':%j,'result':%j}", id, result));
}

void mr_step_refuse(mr_step *step, const char *id, int64_t code, const char *message)
{
    const char *error = mr_json_format("{'code':%d,'message':%s}", code, message);
    send_message(step, mr_step_turn(step),
                 mr_json_format("{'jsonrpc':'2.0','id':%j,'error':%j}", id, error));
}

moor_error *mr_step_error(mr_step *step, int code, const char *message)
{
    moor_error *error = MR_NEW(moor_error);
    mr_bytes brief = mr_utf8_prefix(mr_text(message), MR_MESSAGE_MAX - 1);
    error->code = (moor_error_code)code;
    error->message = mr_memdup(brief.data, brief.size);
    error->err = step->err && *step->err ? step->err : NULL;
    step->wants_stderr = !step->err;
    return error;
}

void *mr_with(const void *items, const void *added)
{
    mr_list *list = mr_list_new();
    mr_list_extend(list, items);
    mr_list_add(list, added);
    return mr_items(list);
}

void *mr_without(const void *items, const void *removed)
{
    mr_list *list = mr_list_new();
    MR_EACH (const void, item, items)
        if (item != removed)
            mr_list_add(list, item);
    return mr_items(list);
}
