/* Lists for people, in aligned columns. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t columns;
    size_t count, capacity; /* in cells */
    char **cells;
} table;

/* `headings` ends with NULL. */
table table_new(const char *const *headings);

/* Takes a cell for each column. NULL stands for no value. */
void table_add(table *rows, const char *const *cells);

/* Prints the table and frees it. */
void table_finish(table *rows);

/* The name of an enum's value in an array of names, or NULL. */
#define NAME_IN(names, value) ((size_t)(value) < sizeof names / sizeof *names ? names[value] : NULL)

/* The local date and time, valid until the next call. */
const char *local_time(int64_t milliseconds);

#endif
