/* Memory for a short-lived program: running out of it is the end. */
#ifndef CLI_MEMORY_H
#define CLI_MEMORY_H

#include <stdarg.h>
#include <stddef.h>

/* Returns `block`, or exits if it is NULL. */
void *checked(void *block);

/* The same, for a block that lasts as long as the program. */
void *keep(void *block);

/* Kept room for `count` pointers and a NULL, all zero. */
void *new_list(size_t count);

/* Kept text. */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Text for the caller to free. */
char *format_list(const char *pattern, va_list values) __attribute__((format(printf, 1, 0)));

#endif
