/* moorage diff, apply and refresh */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "terminal.h"

enum { WIDEST_PATH = 60, WIDEST_BAR = 30 };

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void show_notes(const char *const *notes)
{
    flush_output();
    for (; *notes; notes++)
        print(stderr, YELLOW, "%s\n", *notes);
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

/* In proportion to the most that any file has, and at least one mark for any lines at all. */
static void show_bar(style look, char mark, int64_t lines, int64_t most)
{
    char bar[WIDEST_BAR];
    int64_t size =
        most <= WIDEST_BAR ? lines : (int64_t)((double)lines / (double)most * WIDEST_BAR);
    memset(bar, mark, sizeof bar);
    if (lines > 0)
        print_text(stdout, look, bar, size < 1 ? 1 : (size_t)size);
}

static void show_stat(const moor_file_change *const *files)
{
    size_t width = 0;
    int64_t most = 0, added = 0, deleted = 0, count = 0;
    for (const moor_file_change *const *at = files; *at; at++, count++) {
        size_t own = text_width((*at)->path);
        int64_t lines = (*at)->added_lines + (*at)->deleted_lines;
        width = own > width && own <= WIDEST_PATH ? own : width;
        most = lines > most ? lines : most;
        added += (*at)->added_lines;
        deleted += (*at)->deleted_lines;
    }
    for (; *files; files++) {
        const moor_file_change *file = *files;
        size_t own = text_width(file->path);
        putchar(' ');
        print_inline(stdout, PLAIN, file->path, SIZE_MAX);
        printf("%*s | ", own < width ? (int)(width - own) : 0, "");
        if (file->binary)
            printf("binary");
        else
            printf("%4" PRId64 " ", file->added_lines + file->deleted_lines);
        show_bar(GREEN, '+', file->added_lines, most);
        show_bar(RED, '-', file->deleted_lines, most);
        print(stdout, DIM, "%s\n",
              file->kind == MOOR_FILE_ADDED     ? " (new)"
              : file->kind == MOOR_FILE_DELETED ? " (deleted)"
                                                : "");
    }
    printf(" %" PRId64 " file%s changed, %" PRId64 " insertion%s(+), %" PRId64 " deletion%s(-)\n",
           count, plural(count), added, plural(added), deleted, plural(deleted));
}

static moor_error *show_diff(moor_sandbox *sandbox, const arguments *args)
{
    moor_diff *diff;
    bool json = text_option(args, OPT_JSON), stat = json || text_option(args, OPT_STAT);
    moor_error *error =
        moor_sandbox_diff(sandbox, MOOR_INIT(moor_diff_options, .stat = stat), &diff);
    if (error)
        return error;
    /* A terminal gets something safe to read, and anything else gets the exact bytes. */
    if (json)
        for (const moor_file_change *const *file = diff->files; *file; file++)
            print_json(moor_file_change_to_json(*file));
    else if (!*diff->files && (stat || isatty(STDOUT_FILENO)))
        print(stderr, DIM, "There are no changes to apply.\n");
    else if (stat)
        show_stat(diff->files);
    else if (isatty(STDOUT_FILENO))
        show_patch(diff->patch, diff->patch + diff->patch_size);
    else
        fwrite(diff->patch, 1, diff->patch_size, stdout);
    show_notes(diff->notes);
    moor_diff_free(diff);
    return NULL;
}

int diff_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, show_diff);
}

/* Returns how many there are. */
static int64_t show_files(const moor_merged_file *const *files)
{
    static const struct {
        const char *word;
        style look;
    } kinds[] = {[MOOR_FILE_ADDED] = {"added", GREEN},
                 [MOOR_FILE_MODIFIED] = {"modified", PLAIN},
                 [MOOR_FILE_DELETED] = {"deleted", RED}};
    int64_t count = 0;
    for (; files[count]; count++) {
        const moor_merged_file *file = files[count];
        print(stdout, file->conflict ? YELLOW : kinds[file->kind].look, "  %-10s",
              file->conflict ? "conflict" : kinds[file->kind].word);
        print_inline(stdout, PLAIN, file->path, SIZE_MAX);
        putchar('\n');
    }
    return count;
}

/* `done` and `nothing` each take the folder. The changes are freed. */
static void show_changes(const arguments *args, moor_merge_result *changes, const char *done,
                         const char *nothing)
{
    if (text_option(args, OPT_JSON)) {
        print_json(moor_merge_result_to_json(changes));
        moor_merge_result_free(changes);
        return;
    }
    int64_t count = show_files(changes->files);
    if (changes->branch)
        print(stdout, PLAIN, "The branch %s is %" PRId64 " commit%s ahead, in %s\n",
              changes->branch, changes->commits, plural(changes->commits), changes->folder);
    else if (count)
        print(stdout, PLAIN, "%" PRId64 " file%s %s %s\n", count, plural(count), done,
              changes->folder);
    else
        print(stdout, PLAIN, "%s %s\n", nothing, changes->folder);
    if (changes->commits)
        print(stdout, DIM, "To check it out, first `git stash -u` any edits that you have.\n");
    show_notes(changes->notes);
    moor_merge_result_free(changes);
}

static moor_error *apply_changes(moor_sandbox *sandbox, const arguments *args)
{
    moor_merge_result *changes;
    moor_error *error = moor_sandbox_apply_changes(
        sandbox,
        MOOR_INIT(moor_apply_changes_options, .to = text_option(args, OPT_TO),
                  .branch = text_option(args, OPT_BRANCH),
                  .message = text_option(args, OPT_MESSAGE), .force = text_option(args, OPT_FORCE)),
        &changes);
    if (!error)
        show_changes(args, changes, "changed in", "There was nothing new to apply to");
    return error;
}

int apply_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, apply_changes);
}

static moor_error *refresh_workspace(moor_sandbox *sandbox, const arguments *args)
{
    moor_merge_result *changes;
    moor_error *error = moor_sandbox_refresh(
        sandbox, MOOR_INIT(moor_refresh_options, .force = text_option(args, OPT_FORCE)), &changes);
    if (!error)
        show_changes(args, changes, "brought in from", "There were no edits to bring in from");
    return error;
}

int refresh_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, refresh_workspace);
}
