/* From the values of the C API to messages. */
#include <pthread.h>
#include <sodium.h>
#include <time.h>
#include <unistd.h>

#include "runner.h"

static const char *struct_text(const mr_type *type, const mr_json *json, const mr_buf *side);

static const char *bytes_text(const mr_json *span, const mr_buf *side)
{
    const char *data = side->data + mr_json_int(span->first);
    size_t size = (size_t)mr_json_int(span->first->next);
    char *hex = mr_alloc(2 * size + 1);
    sodium_bin2hex(hex, 2 * size + 1, (const unsigned char *)data, size);
    return mr_json_format("{'$':'bytes','value':%s}", hex);
}

static const char *member_text(const mr_field *field, const mr_json *json, const mr_buf *side)
{
    if (field->kind != MR_STRUCT)
        return field->kind == MR_BYTES ? bytes_text(json, side) : mr_json_text(json);
    if (!(field->flags & MR_LIST))
        return struct_text(field->type, json, side);
    mr_list *items = mr_list_new();
    MR_JSON_EACH (item, json)
        mr_list_add(items, struct_text(field->type, item, side));
    return mr_json_array(items);
}

/* Copies the core's JSON for a struct, marking the bytes that it keeps in `side`. */
static const char *struct_text(const mr_type *type, const mr_json *json, const mr_buf *side)
{
    mr_list *members = mr_list_new();
    for (const mr_field *field = type->fields; field->name; field++) {
        const mr_json *member = mr_json_get(json, field->name);
        if (member)
            mr_list_add(members,
                        mr_json_format("%s:%j", field->name, member_text(field, member, side)));
    }
    return mr_json_object(members);
}

const char *describe(const mr_type *type, const void *value)
{
    if (!value)
        return NULL;
    mr_buf *encoded = mr_buf_new(), *side = mr_buf_new();
    const mr_json *json;
    mr_encode(encoded, type, value, side);
    if (mr_json_parse(mr_buf_bytes(encoded), &json))
        return mr_json_format("%s", mr_failed()->message);
    return struct_text(type, json, side);
}

void send_message(const char *json)
{
    /* Not through stdio, whose buffers exit() flushes without taking their locks. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    mr_bytes line = mr_text(mr_format("%s\n", json));
    pthread_mutex_lock(&mutex);
    if (write(STDOUT_FILENO, line.data, line.size) != (ssize_t)line.size)
        _exit(1);
    pthread_mutex_unlock(&mutex);
}

static void report(call *c, const char *json)
{
    double delay = mr_json_float(mr_json_get(c->request, "delay"));
    time_t seconds = (time_t)delay;
    send_message(json);
    c->reported++;
    nanosleep(&(struct timespec){seconds, (long)((delay - (double)seconds) * 1e9)}, NULL);
}

bool has_enough(const call *c)
{
    return c->reported > 0 && c->reported == mr_json_int(mr_json_get(c->request, "take"));
}

int report_item(call *c, const mr_type *type, const void *item)
{
    MR_SCOPE;
    report(c, mr_json_format("{'id':%d,'item':%j}", c->id, describe(type, item)));
    return has_enough(c);
}

int report_callback(call *c, const char *name, const mr_type *type, const void *value,
                    const mr_type *reply)
{
    MR_SCOPE;
    const char *json = describe(type, value);
    report(c, mr_json_format("{'id':%d,'callback':%s,'value':%j}", c->id, name, json));
    return reply ? to_enum(reply, unmarked(option(c, name))) : 0;
}
