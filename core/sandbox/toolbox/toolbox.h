/* The ready-made tools of bindings/api/toolbox.api. */
#ifndef MR_SANDBOX_TOOLBOX_TOOLBOX_H
#define MR_SANDBOX_TOOLBOX_TOOLBOX_H

#include "sandbox/secrets.h"

/* The arguments of all the tools. Each takes only those in its own table. */
typedef struct {
    const char *command, *cwd, *path, *content;
    double timeout;
    int64_t line, limit;
    bool recursive;
} mr_tool_arguments;

typedef struct {
    const mr_sandbox *sandbox;
    const mr_mask *mask;
    mr_tool_arguments arguments;
    size_t max_output;
    mr_buf *text; /* for the model */
    bool failed;
} mr_tool_use;

/* actions.c */

int mr_tool_run_command(mr_tool_use *use);
int mr_tool_read_file(mr_tool_use *use);
int mr_tool_write_file(mr_tool_use *use);
int mr_tool_list_files(mr_tool_use *use);

/* toolbox.c */

bool mr_toolbox_has(const char *name);
int mr_toolbox_check_limit(int64_t max_output);

int mr_sandbox_tool_definitions(mr_client *client, const moor_sandbox *self,
                                moor_tool_definition_callback each, void *payload);
int mr_sandbox_call_tool(mr_client *client, const moor_sandbox *self, const char *name,
                         const moor_call_tool_options *options, moor_tool_output *out);

#endif
