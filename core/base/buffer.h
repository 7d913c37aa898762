/* Bytes and lists that grow. Each belongs to the scope that made it, wherever it is added to. */
#ifndef MR_BASE_BUFFER_H
#define MR_BASE_BUFFER_H

#include "base/memory.h"

/* Borrowed bytes. */
typedef struct {
    const char *data;
    size_t size;
} mr_bytes;

/* `data` is never NULL, is followed by a NUL, and moves as the buffer grows. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} mr_buf;

mr_buf *mr_buf_new(void);
void mr_buf_add(mr_buf *buf, const void *data, size_t size);
void mr_buf_puts(mr_buf *buf, const char *text);
void mr_buf_set(mr_buf *buf, mr_bytes content); /* in place of what it held */
void mr_buf_printf(mr_buf *buf, const char *format, ...) MR_PRINTF(2, 3);

/* Returns room for `size` more bytes. mr_buf_resize() then says how many count. */
char *mr_buf_reserve(mr_buf *buf, size_t size);
void mr_buf_resize(mr_buf *buf, size_t size);

/* Removes the first `size` bytes, and gives back memory that one large item made it take. */
void mr_buf_drop(mr_buf *buf, size_t size);

/* Gives back its spare room, if that is most of it. */
void mr_buf_shrink(mr_buf *buf);

static inline mr_bytes mr_buf_bytes(const mr_buf *buf)
{
    return (mr_bytes){buf->data, buf->size};
}

/* Pointers, followed by NULL. */
typedef struct {
    void **items;
    size_t count;
    size_t capacity;
} mr_list;

mr_list *mr_list_new(void);
void mr_list_add(mr_list *list, const void *item);

/* Adds each pointer of an array that ends with NULL, or is NULL. */
void mr_list_extend(mr_list *list, const void *items);

/* The items, as an array of any pointer type. */
static inline void *mr_items(const mr_list *list)
{
    return (void *)list->items;
}

/* The length of an array of pointers that ends with NULL, or is NULL. */
size_t mr_length(const void *items);

/* Visits such an array, given what its items point to: MR_EACH (const char, word, argv) ... */
#define MR_EACH(type, item, items)                                                                 \
    for (type * item, *const *item##_at = (void *)(items); item##_at && (item = *item##_at);       \
         item##_at++)

#endif
