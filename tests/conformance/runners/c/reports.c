/* From the values of the C API to messages. */
#include <pthread.h>
#include <sodium.h>
#include <time.h>
#include <unistd.h>

#include "runner.h"

static void put_struct(yajl_gen writer, const mr_type *type, const mr_json *json, mr_buf *side);

static void put_bytes(yajl_gen writer, const mr_json *span, const mr_buf *side)
{
    const char *data = side->data + mr_json_int(span->first);
    size_t size = (size_t)mr_json_int(span->first->next);
    char *hex = mr_alloc(2 * size + 1);
    sodium_bin2hex(hex, 2 * size + 1, (const unsigned char *)data, size);
    mr_json_put_raw(writer, mr_json_format("{'$':'bytes','value':%s}", hex));
}

static void put_member(yajl_gen writer, const mr_field *field, const mr_json *json, mr_buf *side)
{
    if (field->kind == MR_BYTES) {
        put_bytes(writer, json, side);
    } else if (field->kind != MR_STRUCT) {
        mr_json_put_tree(writer, json);
    } else if (field->flags & MR_LIST) {
        yajl_gen_array_open(writer);
        MR_JSON_EACH (item, json)
            put_struct(writer, field->type, item, side);
        yajl_gen_array_close(writer);
    } else {
        put_struct(writer, field->type, json, side);
    }
}

/* Copies the core's JSON for a struct, marking the bytes that it keeps in `side`. */
static void put_struct(yajl_gen writer, const mr_type *type, const mr_json *json, mr_buf *side)
{
    yajl_gen_map_open(writer);
    for (const mr_field *field = type->fields; field->name; field++) {
        const mr_json *member = mr_json_get(json, field->name);
        if (member) {
            mr_json_put_text(writer, member->key);
            put_member(writer, field, member, side);
        }
    }
    yajl_gen_map_close(writer);
}

const char *describe(const mr_type *type, const void *value)
{
    if (!value)
        return NULL;
    mr_buf *encoded = mr_buf_new(), *side = mr_buf_new(), *out = mr_buf_new();
    const mr_json *json;
    mr_encode(encoded, type, value, side);
    if (mr_json_parse(mr_buf_bytes(encoded), &json))
        return mr_json_format("%s", mr_failed()->message);
    put_struct(mr_json_writer(out), type, json, side);
    return out->data;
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
