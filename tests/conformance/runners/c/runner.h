/* The C runner. ../../README.md has the protocol. */
#ifndef RUNNER_H
#define RUNNER_H

#include "base/types_gen.h"

typedef struct {
    mr_arena *arena; /* holds the call and its request */
    const mr_json *request;
    int64_t id;
    void *receiver;
    moor_cancel *cancel;
    int64_t reported;   /* items and callbacks so far */
    const char *result; /* JSON */
} call;

/* calls_gen.c: a function for each operation, until one without a name. */

typedef struct {
    const char *receiver, *method;
    moor_error *(*make)(call *c);
} operation;

extern const operation operations[];

/* main.c */

void keep_handle(call *c, void *handle, const char *fields);

/* inputs.c. These take marked values, and NULL. They check nothing: that is the library's job. */

const mr_json *argument(const call *c, size_t index);
const mr_json *option(const call *c, const char *name);
const mr_json *unmarked(const mr_json *value);
double deadline(const call *c);
mr_bytes to_text(const mr_json *value);
mr_bytes to_bytes(const mr_json *value);
int64_t to_time(const mr_json *value);
int to_enum(const mr_type *type, const mr_json *value);
const void *to_map(const mr_json *value);
const void *to_string(const mr_json *value);
const void *to_list(const void *(*to_item)(const mr_json *), const mr_json *value);
const void *to_provider(const mr_json *value);
const void *to_tool(const mr_json *value);
const void *to_session_maker(const mr_json *value);
const void *to_restart_hook(const mr_json *value);
const void *to_store_driver(const mr_json *value);

/* reports.c */

/* A struct as JSON; NULL stays NULL. */
const char *describe(const mr_type *type, const void *value);

void send_message(const char *json);

/* Each returns what its callback should. */
int report_item(call *c, const mr_type *type, const void *item);
int report_callback(call *c, const char *name, const mr_type *type, const void *value,
                    const mr_type *reply);

/* Whether the call has had all the items that it was to take. */
bool has_enough(const call *c);

#endif
