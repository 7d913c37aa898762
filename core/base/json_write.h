/* Writing JSON. Text that is not valid UTF-8 is repaired, so the output always is. */
#ifndef MR_BASE_JSON_WRITE_H
#define MR_BASE_JSON_WRITE_H

#include <locale.h>
#include <yajl/yajl_gen.h>

#include "base/json.h"

/* Each appends one value. */
void mr_json_add_text(mr_buf *out, mr_bytes text);
void mr_json_add_int(mr_buf *out, int64_t number);
void mr_json_add_float(mr_buf *out, double number);

/* How much of its start is ASCII that stands for itself in a JSON string. */
size_t mr_json_plain_length(mr_bytes text);

/* A tree as text; NULL stays NULL. */
char *mr_json_text(const mr_json *value);

/*
 * Fills in a template, in which ' stands for " and
 *   %s  is a string, quoted     %j  is JSON text     %d  is an int64_t     %f  is a double
 * A NULL for %s or %j is written as null.
 */
char *mr_json_format(const char *template, ...);

/* JSON, from items or members that already are. */
const char *mr_json_array(const mr_list *items);
const char *mr_json_object(const mr_list *members);
const char *mr_json_strings(const char *const *strings);

/* For the JSON layer alone: yajl's memory from the current scope, and the "C" locale. */
yajl_alloc_funcs *mr_yajl_allocator(void);
locale_t mr_plain_locale(void);

#endif
