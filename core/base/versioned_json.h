/*
 * Structs as JSON that another release may read. Each says which format it has. A release adds
 * members freely, and raises the format only when old members change their meaning: see
 * docs/compatibility.md.
 */
#ifndef MR_BASE_VERSIONED_JSON_H
#define MR_BASE_VERSIONED_JSON_H

#include "base/type.h"

enum { MR_STORED_FORMAT = 1 };

char *mr_encode_stored(const mr_type *type, const void *value);

/*
 * For what will be obeyed or written back. MOOR_UNSUPPORTED if its format is newer, or if it has a
 * member that we do not know, unless that is empty and so means the default.
 */
int mr_decode_stored(const mr_type *type, const char *text, void *value);

/* For what will only be shown. It passes over any member that we do not know. */
int mr_peek_stored(const mr_type *type, const char *text, void *value);

#endif
