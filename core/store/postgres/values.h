/* Parameters and columns in PostgreSQL's binary format, which needs no quoting. */
#ifndef MR_STORE_POSTGRES_VALUES_H
#define MR_STORE_POSTGRES_VALUES_H

#include <stdint.h>

#include "base/text.h"
#include "store/postgres/libpq.h"

/* The server's numbers for the types of an array's elements. */
typedef enum { PG_BIGINT = 20, PG_TEXT = 25 } mr_pg_type;

/* A text is its own bytes, and no bytes at all are NULL. */
mr_bytes mr_pg_bigint(int64_t value);

/* An array, to which exactly `count` elements must be added. */
mr_buf *mr_pg_array(mr_pg_type type, size_t count);
void mr_pg_add_text(mr_buf *array, mr_bytes text);
void mr_pg_add_bigint(mr_buf *array, int64_t value);

/* Rows that belong to the current scope, as do the texts that are read from them. */
typedef struct {
    const mr_libpq *pq;
    pg_result *result;
    int count;
} mr_pg_rows;

mr_bytes mr_pg_text_at(const mr_pg_rows *rows, int row, int column);

/* NULL reads as 0. */
int64_t mr_pg_bigint_at(const mr_pg_rows *rows, int row, int column);

#endif
