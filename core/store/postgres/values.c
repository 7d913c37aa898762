#include "store/postgres/values.h"

#include <endian.h>

static void add_int32(mr_buf *buf, uint32_t value)
{
    uint32_t bytes = htobe32(value);
    mr_buf_add(buf, &bytes, sizeof bytes);
}

mr_bytes mr_pg_bigint(int64_t value)
{
    uint64_t bytes = htobe64((uint64_t)value);
    return (mr_bytes){mr_memdup(&bytes, sizeof bytes), sizeof bytes};
}

mr_buf *mr_pg_array(mr_pg_type type, size_t count)
{
    mr_buf *array = mr_buf_new();
    add_int32(array, 1); /* dimensions */
    add_int32(array, 1); /* it may hold NULL */
    add_int32(array, type);
    add_int32(array, (uint32_t)count);
    add_int32(array, 1); /* the first index */
    return array;
}

void mr_pg_add_text(mr_buf *array, mr_bytes text)
{
    add_int32(array, text.data ? (uint32_t)text.size : UINT32_MAX);
    if (text.data)
        mr_buf_add(array, text.data, text.size);
}

void mr_pg_add_bigint(mr_buf *array, int64_t value)
{
    uint64_t bytes = htobe64((uint64_t)value);
    add_int32(array, sizeof bytes);
    mr_buf_add(array, &bytes, sizeof bytes);
}

mr_bytes mr_pg_text_at(const mr_pg_rows *rows, int row, int column)
{
    if (rows->pq->getisnull(rows->result, row, column))
        return (mr_bytes){0};
    return (mr_bytes){rows->pq->getvalue(rows->result, row, column),
                      (size_t)rows->pq->getlength(rows->result, row, column)};
}

int64_t mr_pg_bigint_at(const mr_pg_rows *rows, int row, int column)
{
    uint64_t bytes = 0;
    mr_bytes value = mr_pg_text_at(rows, row, column);
    if (value.size == sizeof bytes)
        memcpy(&bytes, value.data, sizeof bytes);
    return (int64_t)be64toh(bytes);
}
