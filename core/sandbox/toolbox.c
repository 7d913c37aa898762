/*
 * What each tool does, what a model is told of it, and the way from its call to an answer. More is
 * read than will be shown, and is masked before it is cut, so that no half of a secret is left.
 */
#include "sandbox/toolbox.h"

#include <inttypes.h>

#include "base/head_tail.h"
#include "sandbox/files/files.h"
#include "sandbox/secrets.h"

enum { COMMAND_SECONDS = 120, READ_BEYOND = 16 << 10 };
enum { LEAST_OUTPUT = 256, USUAL_OUTPUT = 32 << 10, MOST_OUTPUT = 1 << 20 };

/* The arguments of all the tools. Each takes only those in its own table. */
typedef struct {
    const char *command, *cwd, *path, *content;
    double timeout;
    int64_t line, limit;
    bool recursive;
} tool_arguments;

typedef struct {
    const mr_sandbox *sandbox;
    const mr_mask *mask;
    tool_arguments arguments;
    size_t max_output;
    mr_buf *text; /* for the model */
    bool failed;
} tool_use;

/* One pipe keeps the two streams in the order in which they were written. */
static const char command_script[] =
    "exec 2>&1; command -v bash >/dev/null && exec bash -c \"$0\"; exec sh -c \"$0\"";

/* Any bytes as text that a string can hold. */
static mr_bytes presentable(const tool_use *use, mr_bytes bytes)
{
    char *copy = mr_memdup(bytes.data, bytes.size);
    for (size_t i = 0; i < bytes.size; i++)
        if (!copy[i])
            copy[i] = '\xFF';
    return mr_mask_text(use->mask, mr_utf8_repair((mr_bytes){copy, bytes.size}));
}

/* Moorage's own words go in brackets, on a line of their own. */
static void add_note(tool_use *use, const char *note)
{
    bool mid_line = use->text->size && use->text->data[use->text->size - 1] != '\n';
    mr_buf_printf(use->text, "%s[%s]", mid_line ? "\n" : "", note);
}

static int keep_ends(const moor_output *output, void *ends)
{
    mr_head_tail_add(ends, (mr_bytes){output->data, output->data_size});
    return 0;
}

static int run_command_tool(tool_use *use)
{
    const tool_arguments *given = &use->arguments;
    mr_head_tail ends = {mr_buf_new(), .each = use->max_output + READ_BEYOND};
    moor_exec_options options = {.cwd = given->cwd,
                                 .timeout = given->timeout > 0 ? given->timeout : COMMAND_SECONDS,
                                 .on_output = keep_ends,
                                 .payload = &ends};
    moor_exec_result result = {0};
    MR_TRY(mr_sandbox_run(use->sandbox, MOOR_LIST("sh", "-c", command_script, given->command),
                          &options, &result));
    mr_bytes shown =
        mr_head_tail_join(&ends, presentable(use, mr_buf_bytes(ends.kept)), use->max_output);
    mr_buf_add(use->text, shown.data, shown.size);
    add_note(use, result.timed_out
                      ? mr_json_format("killed at its timeout of %f s", options.timeout)
                      : mr_format("exit code %" PRId64, result.exit_code));
    use->failed = result.exit_code != 0;
    return 0;
}

/* Shows whole lines, unless the first is already too long. */
static void show_lines(tool_use *use, mr_bytes all, int64_t first, bool is_all)
{
    mr_bytes room = mr_utf8_prefix(all, use->max_output);
    int64_t count = 0;
    size_t size = 0;
    while (size < room.size && (!use->arguments.limit || count < use->arguments.limit)) {
        const char *end = memchr(room.data + size, '\n', room.size - size);
        if (!end && room.size < all.size)
            break;
        size = end ? (size_t)(end + 1 - room.data) : room.size;
        count++;
    }
    mr_buf_add(use->text, room.data, count ? size : room.size);
    if (!count)
        add_note(use,
                 mr_format("line %" PRId64 " is cut here; a command can show the rest", first));
    else if (size < all.size || !is_all)
        add_note(use, mr_format("more follows, from line %" PRId64, first + count));
}

static int read_file_tool(tool_use *use)
{
    const tool_arguments *given = &use->arguments;
    if (given->line < 0 || given->line > INT32_MAX || given->limit < 0)
        return mr_fail(MOOR_INVALID, "%s: is out of range", given->limit < 0 ? "limit" : "line");
    int64_t first = MR_MAX(given->line, 1);
    size_t wanted = use->max_output + READ_BEYOND;
    mr_script script = {mr_format("read %s", given->path), mr_sh_files_read,
                        MOOR_LIST(mr_sandbox_path(use->sandbox, mr_name_unescape(given->path)),
                                  "-n", mr_format("%" PRId64, first), mr_format("%zu", wanted)),
                        .on_files = true};
    mr_bytes content = {0};
    MR_TRY(mr_sandbox_script(use->sandbox, &script, &content));
    if (!content.size)
        add_note(use, first > 1 ? "the file ends before that line" : "the file is empty");
    else if (memchr(content.data, 0, content.size))
        return mr_fail(MOOR_INVALID, "%s is not a text file", given->path);
    else
        show_lines(use, presentable(use, content), first, content.size < wanted);
    return 0;
}

static int write_file_tool(tool_use *use)
{
    const tool_arguments *given = &use->arguments;
    MR_TRY(mr_files_write(use->sandbox, mr_name_unescape(given->path), mr_text(given->content), 0));
    add_note(use, mr_format("wrote %zu bytes", strlen(given->content)));
    return 0;
}

typedef struct {
    tool_use *use;
    size_t left_out;
} folder_listing;

static int list_entry(const moor_file_info *info, void *arg)
{
    folder_listing *listing = arg;
    tool_use *use = listing->use;
    const char *folder = use->arguments.path;
    const char *below = folder ? mr_after(info->path, folder) : NULL;
    if (strstr(mr_format("/%s", below ? below : info->path), "/.git/"))
        return 0;

    const char *detail = info->kind == MOOR_FILE_KIND_FOLDER ? "/"
                         : info->target                      ? mr_format(" -> %s", info->target)
                                        : mr_format(" (%" PRId64 " bytes)", info->size);
    const char *line = mr_format("%s%s\n", info->path, detail);
    if (listing->left_out || use->text->size + strlen(line) > use->max_output)
        listing->left_out++;
    else
        mr_buf_puts(use->text, line);
    return 0;
}

static int list_files_tool(tool_use *use)
{
    folder_listing listing = {use, 0};
    moor_list_files_options options = {.path = use->arguments.path,
                                       .recursive = use->arguments.recursive};
    MR_TRY(mr_sandbox_list_files(use->sandbox, &options, list_entry, &listing));
    if (listing.left_out)
        add_note(use, mr_format("%zu more left out", listing.left_out));
    else if (!use->text->size)
        add_note(use, "the folder is empty");
    return 0;
}

typedef struct {
    const char *name;
    int (*run)(tool_use *use);
    bool read_only;
    const char *description;
    struct {
        mr_field field;
        const char *description;
    } parameters[3];
} ready_tool;

#define PARAMETER(name, kind, flags) MR_FIELD(tool_arguments, name, kind, flags, NULL)
#define RELATIVE_PATHS " A relative path starts in the workspace."

static const ready_tool ready_tools[] = {
    {"run_command",
     run_command_tool,
     false,
     "Runs a shell command in the sandbox, and gives its output and exit code. Each call has a new "
     "shell with no input. Long output loses its middle. To leave a server running, redirect its "
     "output to a file and end the command with &.",
     {{PARAMETER(command, MR_STRING, MR_REQUIRED), "Text for bash, or for sh if there is no bash."},
      {PARAMETER(cwd, MR_STRING, 0), "The folder to run it in. Default: the workspace."},
      {PARAMETER(timeout, MR_SECONDS, 0), "Seconds until it is killed. Default: 120."}}},
    {"read_file",
     read_file_tool,
     true,
     "Reads a text file in the sandbox. A long one is cut, with a note of where to read on.",
     {{PARAMETER(path, MR_STRING, MR_REQUIRED), "The file." RELATIVE_PATHS},
      {PARAMETER(line, MR_INT, 0), "The first line to read, counting from 1."},
      {PARAMETER(limit, MR_INT, 0), "The most lines to read."}}},
    {"write_file",
     write_file_tool,
     false,
     "Creates or replaces a text file in the sandbox, and makes the folders on the way to it.",
     {{PARAMETER(path, MR_STRING, MR_REQUIRED), "The file." RELATIVE_PATHS},
      {PARAMETER(content, MR_STRING, MR_REQUIRED), "All that the file is to hold."}}},
    {"list_files",
     list_files_tool,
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
static int read_arguments(const ready_tool *tool, const char *given, tool_arguments *out)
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

static int use_tool(tool_use *use, const char *name, const char *arguments)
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

    tool_use use = {sandbox, mask, .text = mr_buf_new(),
                    .max_output = options->max_output ? (size_t)options->max_output : USUAL_OUTPUT};
    int code = use_tool(&use, name, options->arguments);
    MR_TRY(code == MOOR_UNAVAILABLE ? code : mr_task_check());
    mr_bytes text = code ? mr_text(mr_strdup(mr_failed()->message)) : mr_buf_bytes(use.text);
    text = mr_utf8_repair(mr_mask_text(mask, text));
    *out =
        (moor_tool_output){.text = mr_memdup(text.data, text.size), .failed = code || use.failed};
    return 0;
}
