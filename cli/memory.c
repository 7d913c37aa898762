#include "memory.h"

#include <stdio.h>
#include <stdlib.h>

/* Kept blocks stay reachable from here, so that a leak checker reports only real leaks. */
static struct kept {
    struct kept *next;
    void *block;
} * kept;

void *checked(void *block)
{
    if (block)
        return block;
    fputs("moorage: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *keep(void *block)
{
    struct kept *entry = checked(malloc(sizeof *entry));
    *entry = (struct kept){kept, checked(block)};
    kept = entry;
    return kept->block;
}

void *new_list(size_t count)
{
    return keep(calloc(count + 1, sizeof(void *)));
}

char *format_list(const char *pattern, va_list values)
{
    char *text;
    return checked(vasprintf(&text, pattern, values) < 0 ? NULL : text);
}

char *format(const char *pattern, ...)
{
    va_list values;
    va_start(values, pattern);
    char *text = format_list(pattern, values);
    va_end(values);
    return keep(text);
}
