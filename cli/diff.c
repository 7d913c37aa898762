/* moorage diff */
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "terminal.h"

/* Finds the sandbox of the session `id`, or else the sandbox `id`. */
static moor_error *find_sandbox(moor_client *client, const arguments *args, const char *id,
                                moor_sandbox **sandbox)
{
    moor_session *session;
    moor_session_info *info;
    moor_error *error = attach_session(client, args, id, &session, &info);
    if (!error || (error->code == MOOR_NOT_FOUND && strchr(id, '/'))) {
        moor_error_free(error);
        error = moor_client_sandbox(client, info ? info->sandbox : id, NULL, sandbox);
    }
    moor_session_info_free(info);
    moor_session_close(session);
    return error;
}

static void show_patch(const char *line, const char *end)
{
    bool in_header = false;
    while (line < end) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *next = newline ? newline + 1 : end;
        in_header = !strncmp(line, "diff ", 5) || (in_header && *line != '@');
        style look = *line == '+' ? GREEN : *line == '-' ? RED : *line == '@' ? CYAN : PLAIN;
        print_text(stdout, in_header ? BOLD : look, line, (size_t)(next - line));
        line = next;
    }
}

int diff_command(moor_client *client, const arguments *args)
{
    moor_sandbox *sandbox = NULL;
    moor_diff *diff = NULL;
    moor_error *error = find_sandbox(client, args, args->operands[0], &sandbox);
    if (!error)
        error = moor_sandbox_diff(sandbox, NULL, &diff);
    if (diff && diff->patch_size) {
        /* A terminal gets something safe to read, and anything else gets the exact bytes. */
        if (isatty(STDOUT_FILENO))
            show_patch(diff->patch, diff->patch + diff->patch_size);
        else
            fwrite(diff->patch, 1, diff->patch_size, stdout);
    }
    moor_diff_free(diff);
    moor_sandbox_close(sandbox);
    return conclude(args, error);
}
