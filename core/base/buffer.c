#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_BUFFER = 120, OVERSIZED_BUFFER = 4 << 20 };

static void *resize_or_jump(void *memory, size_t size)
{
    void *resized = size < SIZE_MAX / 4 ? realloc(memory, size) : NULL;
    if (!resized)
        mr_out_of_memory();
    return resized;
}

static void set_capacity(mr_buf *buf, size_t capacity)
{
    buf->data = resize_or_jump(buf->data, capacity + 1);
    buf->capacity = capacity;
}

static void free_buf(void *buf)
{
    free(((mr_buf *)buf)->data);
}

mr_buf *mr_buf_new(void)
{
    mr_buf *buf = MR_NEW(mr_buf);
    mr_defer(free_buf, buf);
    set_capacity(buf, SMALLEST_BUFFER);
    mr_buf_resize(buf, 0);
    return buf;
}

char *mr_buf_reserve(mr_buf *buf, size_t size)
{
    if (size > buf->capacity - buf->size)
        set_capacity(buf, MR_MAX(buf->size + size, buf->capacity * 2));
    return buf->data + buf->size;
}

void mr_buf_resize(mr_buf *buf, size_t size)
{
    buf->size = size;
    buf->data[size] = '\0';
}

void mr_buf_add(mr_buf *buf, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(mr_buf_reserve(buf, size), data, size);
    mr_buf_resize(buf, buf->size + size);
}

void mr_buf_puts(mr_buf *buf, const char *text)
{
    mr_buf_add(buf, text, strlen(text));
}

void mr_buf_set(mr_buf *buf, mr_bytes content)
{
    mr_buf_drop(buf, buf->size);
    mr_buf_add(buf, content.data, content.size);
}

void mr_buf_printf(mr_buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *room = mr_buf_reserve(buf, size);
    va_start(args, format);
    vsnprintf(room, size + 1, format, args);
    va_end(args);
    buf->size += size;
}

void mr_buf_drop(mr_buf *buf, size_t size)
{
    if (size == 0)
        return;
    memmove(buf->data, buf->data + size, buf->size - size);
    mr_buf_resize(buf, buf->size - size);
    if (buf->capacity > OVERSIZED_BUFFER)
        mr_buf_shrink(buf);
}

void mr_buf_shrink(mr_buf *buf)
{
    if (buf->capacity > SMALLEST_BUFFER && buf->size < buf->capacity / 4)
        set_capacity(buf, MR_MAX(buf->size, (size_t)SMALLEST_BUFFER));
}

static void free_list(void *list)
{
    free(mr_items(list));
}

static void grow_list(mr_list *list)
{
    size_t capacity = list->capacity * 2 + 7;
    list->items = (void **)resize_or_jump(mr_items(list), (capacity + 1) * sizeof(void *));
    list->capacity = capacity;
}

mr_list *mr_list_new(void)
{
    mr_list *list = MR_NEW(mr_list);
    mr_defer(free_list, list);
    grow_list(list);
    list->items[0] = NULL;
    return list;
}

void mr_list_add(mr_list *list, const void *item)
{
    if (list->count == list->capacity)
        grow_list(list);
    list->items[list->count++] = (void *)item;
    list->items[list->count] = NULL;
}

void mr_list_extend(mr_list *list, const void *items)
{
    MR_EACH (void, item, items)
        mr_list_add(list, item);
}

size_t mr_length(const void *items)
{
    size_t length = 0;
    MR_EACH (void, item, items)
        length++;
    return length;
}
