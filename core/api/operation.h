/* What the generated tables say about each operation and plug-in. */
#ifndef MR_API_OPERATION_H
#define MR_API_OPERATION_H

#include "base/types_gen.h"
#include "sandbox/client.h"

/* Every operation's arguments begin with its options, and those with these. */
typedef struct {
    MOOR_CALL_OPTIONS;
} mr_call_options;

/*
 * The core never sees a function of the host. It gets a relay of the same type, which sends the
 * argument to the host's thread, where `invoke` calls the real one.
 */
typedef struct {
    const char *name;
    size_t offset; /* in the operation's arguments */
    const mr_type *item, *reply;
    mr_function relay;
    int (*invoke)(mr_function function, const void *item, void *payload);
} mr_callback;

typedef struct {
    const char *name;
    size_t offset; /* in the plug-in's table */
    const mr_type *args, *result;
    mr_function relay;
    int (*invoke)(const void *table, const void *args, void *result);
} mr_method;

typedef struct {
    const char *name;
    mr_type arguments;
    size_t options_size;
    const mr_type *result;
    const mr_callback *callbacks;
    int (*run)(mr_client *core, const void *arguments, void *result);
} mr_operation;

typedef struct {
    const mr_type *table;
    const mr_method *methods;
} mr_interface;

extern const mr_operation *const mr_operations[];
extern const mr_interface mr_interfaces[];

#endif
