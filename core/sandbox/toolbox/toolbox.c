/* What a model is told of each tool, and the way from its call to an answer. */
#include "sandbox/toolbox/toolbox.h"

enum { LEAST_OUTPUT = 256, USUAL_OUTPUT = 32 << 10, MOST_OUTPUT = 1 << 20 };

typedef struct {
    const char *name;
    int (*run)(mr_tool_use *use);
    bool read_only;
    const char *description;
    struct {
        mr_field field;
        const char *description;
    } parameters[3];
} ready_tool;

#define PARAMETER(name, kind, flags) MR_FIELD(mr_tool_arguments, name, kind, flags, NULL)
#define RELATIVE_PATHS " A relative path starts in the workspace."

static const ready_tool ready_tools[] = {
    {"run_command",
     mr_tool_run_command,
     false,
     "Runs a shell command in the sandbox, and gives its output and exit code. Each call has a new "
     "shell with no input. Long output loses its middle. To leave a server running, redirect its "
     "output to a file and end the command with &.",
     {{PARAMETER(command, MR_STRING, MR_REQUIRED), "Text for bash, or for sh if there is no bash."},
      {PARAMETER(cwd, MR_STRING, 0), "The folder to run it in. Default: the workspace."},
      {PARAMETER(timeout, MR_SECONDS, 0), "Seconds until it is killed. Default: 120."}}},
    {"read_file",
     mr_tool_read_file,
     true,
     "Reads a text file in the sandbox. A long one is cut, with a note of where to read on.",
     {{PARAMETER(path, MR_STRING, MR_REQUIRED), "The file." RELATIVE_PATHS},
      {PARAMETER(line, MR_INT, 0), "The first line to read, counting from 1."},
      {PARAMETER(limit, MR_INT, 0), "The most lines to read."}}},
    {"write_file",
     mr_tool_write_file,
     false,
     "Creates or replaces a text file in the sandbox, and makes the folders on the way to it.",
     {{PARAMETER(path, MR_STRING, MR_REQUIRED), "The file." RELATIVE_PATHS},
      {PARAMETER(content, MR_STRING, MR_REQUIRED), "All that the file is to hold."}}},
    {"list_files",
     mr_tool_list_files,
     true,
     "Lists a folder in the sandbox: folders end with /, files show their size, and links their "
     "target.",
     {{PARAMETER(path, MR_STRING, 0), "The folder. Default: the workspace." RELATIVE_PATHS},
      {PARAMETER(recursive, MR_BOOL, 0), "Also lists the folders in it, apart from .git."}}},
};

static const ready_tool *find_ready_tool(const char *name)
{
    for (size_t i = 0; i < MR_COUNT(ready_tools); i++)
        if (mr_equal(ready_tools[i].name, name))
            return &ready_tools[i];
    return NULL;
}

bool mr_toolbox_has(const char *name)
{
    return find_ready_tool(name);
}

int mr_toolbox_check_limit(int64_t max_output)
{
    if (max_output && (max_output < LEAST_OUTPUT || max_output > MOST_OUTPUT))
        return mr_fail(MOOR_INVALID, "max_output: must be from %d to %d", LEAST_OUTPUT,
                       MOST_OUTPUT);
    return 0;
}

static const char *schema_of(const ready_tool *tool)
{
    static const char *const types[] = {
        [MR_BOOL] = "boolean",
        [MR_INT] = "integer",
        [MR_SECONDS] = "number",
        [MR_STRING] = "string",
    };
    mr_list *properties = mr_list_new(), *required = mr_list_new();
    for (size_t i = 0; i < MR_COUNT(tool->parameters) && tool->parameters[i].description; i++) {
        const mr_field *field = &tool->parameters[i].field;
        mr_list_add(properties,
                    mr_json_format("%s:{'type':%s,'description':%s}", field->name,
                                   types[field->kind], tool->parameters[i].description));
        if (field->flags & MR_REQUIRED)
            mr_list_add(required, mr_json_format("%s", field->name));
    }
    return mr_json_format(
        "{'type':'object','properties':{%j},'required':[%j],'additionalProperties':false}",
        mr_join(mr_items(properties), ","), mr_join(mr_items(required), ","));
}

int mr_sandbox_tool_definitions(mr_client *client, const moor_sandbox *self,
                                moor_tool_definition_callback each, void *payload)
{
    (void)client;
    (void)self;
    for (size_t i = 0; i < MR_COUNT(ready_tools); i++) {
        const ready_tool *tool = &ready_tools[i];
        MR_TRY(each(MOOR_INIT(moor_tool_definition, .name = tool->name,
                              .description = tool->description, .schema = schema_of(tool),
                              .read_only = tool->read_only),
                    payload));
    }
    return 0;
}

/* Most model APIs hand over the arguments as text, which the model may have got wrong. */
static int read_arguments(const ready_tool *tool, const char *given, mr_tool_arguments *out)
{
    const mr_json *tree;
    MR_TRY(mr_json_parse(mr_text(given ? given : "{}"), &tree));
    if (mr_json_is(tree, MR_JSON_STRING) &&
        mr_json_parse(tree->text.size ? tree->text : mr_text("{}"), &tree))
        return mr_explain("the arguments");
    if (!mr_json_is(tree, MR_JSON_OBJECT))
        return mr_fail(MOOR_INVALID, "the arguments must be an object");

    mr_field fields[MR_COUNT(tool->parameters) + 1] = {0};
    for (size_t i = 0; i < MR_COUNT(tool->parameters); i++)
        fields[i] = tool->parameters[i].field;
    return mr_decode(&(mr_type){tool->name, sizeof *out, .fields = fields}, tree, mr_text(""), out);
}

static int use_tool(mr_tool_use *use, const char *name, const char *arguments)
{
    const ready_tool *tool = find_ready_tool(name);
    if (!tool)
        return mr_fail(MOOR_NOT_FOUND, "there is no tool named \"%.100s\"", name);
    MR_TRY(read_arguments(tool, arguments, &use->arguments));
    return tool->run(use);
}

int mr_sandbox_call_tool(mr_client *client, const moor_sandbox *self, const char *name,
                         const moor_call_tool_options *options, moor_tool_output *out)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_toolbox_check_limit(options->max_output));
    MR_TRY(mr_sandbox_load(client, self->id, &sandbox));
    mr_mask *mask = mr_mask_new(NULL);
    MR_TRY(mr_mask_load(mask, sandbox));

    mr_tool_use use = {sandbox, mask, .text = mr_buf_new(),
                       .max_output =
                           options->max_output ? (size_t)options->max_output : USUAL_OUTPUT};
    int code = use_tool(&use, name, options->arguments);
    MR_TRY(code == MOOR_UNAVAILABLE ? code : mr_task_check());
    mr_bytes text = code ? mr_text(mr_strdup(mr_failed()->message)) : mr_buf_bytes(use.text);
    text = mr_utf8_repair(mr_mask_text(mask, text));
    *out =
        (moor_tool_output){.text = mr_memdup(text.data, text.size), .failed = code || use.failed};
    return 0;
}
