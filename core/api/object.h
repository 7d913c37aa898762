/* What the C API hands to its caller: results, handles and errors, each with its own memory. */
#ifndef MR_API_OBJECT_H
#define MR_API_OBJECT_H

#include "base/types_gen.h"

/* A deep copy for mr_object_free(). A handle keeps its client's memory alive. */
void *mr_object_new(const mr_type *type, const void *value, moor_client *client);
void mr_object_free(void *object);

/* NULL for NULL. */
moor_client *mr_handle_client(const void *handle);

/* A handle on the same client as `from`. */
moor_error *mr_handle_link(const void *from, const mr_type *type, void *value, void **out);

/* Never fails: without memory it gives an error that says so. */
moor_error *mr_error_new(const mr_failure *failure);

/* Runs the body of a public function. */
moor_error *mr_entry(mr_job job, void *arg);

char *mr_object_json(const mr_type *type, const void *value);

#endif
