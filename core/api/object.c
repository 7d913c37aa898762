#include "api/object.h"

#include <stdalign.h>
#include <stdlib.h>

#include "api/client.h"

/* Stands just before the struct that the caller sees. */
typedef struct {
    alignas(max_align_t) mr_arena *arena;
    moor_client *client;
} object_header;

typedef struct {
    const mr_type *type;
    const void *value;
    moor_client *client;
    void *made;
} object_order;

static const struct {
    object_header header;
    moor_error error;
} no_memory_error = {.error = {sizeof(moor_error), MOOR_NO_MEMORY, "out of memory", false, NULL}};

void *mr_object_new(const mr_type *type, const void *value, moor_client *client)
{
    MR_SCOPE;
    object_header *header = mr_alloc(sizeof *header + type->size);
    mr_copy_into(type, header + 1, value);
    header->arena = mr_scope_keep();
    header->client = type->sized ? NULL : mr_client_retain(client);
    return header + 1;
}

void mr_object_free(void *object)
{
    if (!object)
        return;
    object_header header = ((object_header *)object)[-1];
    mr_arena_free(header.arena);
    if (header.client)
        mr_client_release(header.client);
}

moor_client *mr_handle_client(const void *handle)
{
    return handle ? ((const object_header *)handle)[-1].client : NULL;
}

static int make_link(void *arg)
{
    object_order *order = arg;
    MR_TRY(mr_client_check(order->client));
    MR_TRY(mr_import(order->type, (void *)order->value));
    order->made = mr_object_new(order->type, order->value, order->client);
    return 0;
}

moor_error *mr_handle_link(const void *from, const mr_type *type, void *value, void **out)
{
    object_order order = {type, value, mr_handle_client(from), NULL};
    moor_error *error = mr_entry(make_link, &order);
    if (out)
        *out = order.made;
    else
        mr_object_free(order.made);
    return error;
}

static int make_error(void *arg)
{
    object_order *order = arg;
    moor_error error = mr_failure_view(order->value);
    error.message = mr_utf8_repair(mr_text(error.message)).data;
    error.err = mr_utf8_repair(mr_text(error.err)).data;
    order->made = mr_object_new(&mr_error_type, &error, NULL);
    return 0;
}

moor_error *mr_error_new(const mr_failure *failure)
{
    object_order order = {.value = failure};
    return mr_enter(make_error, &order, NULL) ? (moor_error *)&no_memory_error.error : order.made;
}

moor_error *mr_entry(mr_job job, void *arg)
{
    mr_failure failure;
    return mr_enter(job, arg, &failure) ? mr_error_new(&failure) : NULL;
}

static int make_json(void *arg)
{
    object_order *order = arg;
    order->made = strdup(mr_encode_text(order->type, order->value));
    return 0;
}

char *mr_object_json(const mr_type *type, const void *value)
{
    object_order order = {.type = type, .value = value};
    mr_enter(make_json, &order, NULL);
    return order.made;
}

void moor_string_free(char *text)
{
    free(text);
}
