/*
 * What each tool does. More is read than will be shown, and is masked before it is cut, so that a
 * cut leaves no half of a secret.
 */
#include <inttypes.h>

#include "base/head_tail.h"
#include "sandbox/files/files.h"
#include "sandbox/toolbox/toolbox.h"

enum { COMMAND_SECONDS = 120, READ_BEYOND = 16 << 10 };

/* One pipe keeps the two streams in the order in which they were written. */
static const char command_script[] =
    "exec 2>&1; command -v bash >/dev/null && exec bash -c \"$0\"; exec sh -c \"$0\"";

/* Any bytes as text that a string can hold. */
static mr_bytes presentable(const mr_tool_use *use, mr_bytes bytes)
{
    char *copy = mr_memdup(bytes.data, bytes.size);
    for (size_t i = 0; i < bytes.size; i++)
        if (!copy[i])
            copy[i] = '\xFF';
    return mr_mask_text(use->mask, mr_utf8_repair((mr_bytes){copy, bytes.size}));
}

/* Moorage's own words go in brackets, on a line of their own. */
static void add_note(mr_tool_use *use, const char *note)
{
    bool mid_line = use->text->size && use->text->data[use->text->size - 1] != '\n';
    mr_buf_printf(use->text, "%s[%s]", mid_line ? "\n" : "", note);
}

static int keep_ends(const moor_output *output, void *ends)
{
    mr_head_tail_add(ends, (mr_bytes){output->data, output->data_size});
    return 0;
}

int mr_tool_run_command(mr_tool_use *use)
{
    const mr_tool_arguments *given = &use->arguments;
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
static void show_lines(mr_tool_use *use, mr_bytes all, int64_t first, bool is_all)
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

int mr_tool_read_file(mr_tool_use *use)
{
    const mr_tool_arguments *given = &use->arguments;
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

int mr_tool_write_file(mr_tool_use *use)
{
    const mr_tool_arguments *given = &use->arguments;
    MR_TRY(mr_files_write(use->sandbox, mr_name_unescape(given->path), mr_text(given->content), 0));
    add_note(use, mr_format("wrote %zu bytes", strlen(given->content)));
    return 0;
}

typedef struct {
    mr_tool_use *use;
    size_t left_out;
} folder_listing;

static int list_entry(const moor_file_info *info, void *arg)
{
    folder_listing *listing = arg;
    mr_tool_use *use = listing->use;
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

int mr_tool_list_files(mr_tool_use *use)
{
    folder_listing listing = {use, 0};
    moor_list_files_options options = {.path = use->arguments.path,
                                       .recursive = use->arguments.recursive};
    MR_TRY(mr_sandbox_list_files(use->sandbox->client, &(moor_sandbox){.id = use->sandbox->id},
                                 &options, list_entry, &listing));
    if (listing.left_out)
        add_note(use, mr_format("%zu more left out", listing.left_out));
    else if (!use->text->size)
        add_note(use, "the folder is empty");
    return 0;
}
