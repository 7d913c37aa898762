/* A hash table from strings to pointers. Its hash is keyed, because agents choose some keys. */
#ifndef MR_BASE_TABLE_H
#define MR_BASE_TABLE_H

#include "base/buffer.h"

typedef struct mr_table mr_table;

/* The table belongs to the current scope. It copies its keys, and does not own its values. */
mr_table *mr_table_new(void);
void *mr_table_get(const mr_table *table, const char *key);

/* Allocates only for a new key. */
void mr_table_set(mr_table *table, const char *key, void *value);

/* Does not allocate. */
void mr_table_remove(mr_table *table, const char *key);

#endif
