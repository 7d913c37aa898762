/*
 * Searching takes three steps: list the files, have `grep` name those that match, then fetch the
 * lines of each. One step would not do, since no portable `grep` marks where a file's name ends.
 */
#include <stdlib.h>

#include "base/glob.h"
#include "sandbox/files/files.h"

enum { MAX_CONTEXT = 100, FILES_AT_ONCE = 64 };

/* Begins each name. No path here has two slashes together. */
#define NAME_START ".//"

typedef struct {
    const mr_sandbox *sandbox;
    const moor_search_options *options;
    const char *folder; /* as the caller wrote it, or NULL */
    const char *what, *flags, *pattern;
    moor_search_match_callback each;
    void *payload;
    int64_t left; /* how many more matches are wanted */
} text_search;

typedef struct {
    int64_t number;
    bool matches;
    const char *text;
} found_line;

static int run_search_step(const text_search *search, const char *step, const char *flags,
                           const mr_list *files, mr_bytes *io)
{
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST(step, mr_sandbox_path(search->sandbox, search->folder),
                                   mr_format("%s %s", search->flags, flags), search->pattern));
    mr_list_extend(args, files ? mr_items(files) : NULL);
    mr_script script = {search->what, mr_sh_files_search, mr_items(args),
                        *io,          .on_files = true,   .is_long = true};
    return mr_sandbox_script(search->sandbox, &script, io);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int find_matching_files(const text_search *search, mr_bytes listed, mr_list *files)
{
    mr_globs globs;
    MR_TRY(mr_globs_parse(search->options->globs, &globs));
    mr_buf *names = mr_buf_new();
    MR_EACH (const char, name, mr_items(mr_split(listed, '\0')))
        if (mr_after(name, "./") && mr_globs_match(&globs, name + 2))
            mr_buf_printf(names, NAME_START "%s%c", name + 2, '\0');
    if (!names->size)
        return 0;
    mr_bytes text = mr_buf_bytes(names);
    MR_TRY(run_search_step(search, "matching", "", NULL, &text));
    for (const char *at = text.data, *end; mr_after(at, NAME_START); at = end + 1) {
        end = strstr(at, "\n" NAME_START);
        if (!end && !(end = strrchr(at, '\n')))
            return mr_fail(MOOR_IO, "the sandbox's `grep` printed something unexpected");
        mr_list_add(files, mr_memdup(at, (size_t)(end - at)));
    }
    qsort(mr_items(files), files->count, sizeof(void *), compare_names);
    return 0;
}

/* The texts of the lines from `first` to before `end` that are near enough to `middle`. */
static const char *const *context_lines(const text_search *search, const mr_list *lines,
                                        size_t first, size_t end, int64_t middle)
{
    mr_list *texts = mr_list_new();
    for (size_t i = first; i < MR_MIN(end, lines->count); i++) {
        const found_line *line = lines->items[i];
        if (llabs(line->number - middle) <= search->options->context)
            mr_list_add(texts, line->text);
    }
    return mr_items(texts);
}

static int report_matches(text_search *search, const char *name, const mr_list *lines)
{
    size_t context = (size_t)search->options->context;
    const char *path = mr_name_escape(mr_path_below(search->folder, name + strlen(NAME_START)));
    for (size_t i = 0; i < lines->count && search->left; i++) {
        MR_SCOPE;
        const found_line *line = lines->items[i];
        if (!line->matches)
            continue;
        moor_search_match match = {
            .path = path,
            .line = line->number,
            .text = line->text,
            .before = context_lines(search, lines, i - MR_MIN(i, context), i, line->number),
            .after = context_lines(search, lines, i + 1, i + 1 + context, line->number),
        };
        search->left--;
        MR_TRY(search->each(&match, search->payload));
    }
    return 0;
}

/* "12:text" for a match, "12-text" for context, and "--" between groups. */
static void parse_found_line(const char *printed, mr_list *lines)
{
    enum { MAX_LINE = 4000 };
    char *mark;
    int64_t number = strtoll(printed, &mark, 10);
    if (number <= 0 || !*mark)
        return;
    mr_bytes text = mr_text(mark + 1);
    text.size -= text.size && text.data[text.size - 1] == '\r';
    text = mr_utf8_prefix(mr_utf8_repair(text), MAX_LINE);
    found_line *line = MR_NEW(found_line);
    *line = (found_line){number, *mark == ':', mr_memdup(text.data, text.size)};
    mr_list_add(lines, line);
}

static int search_files(text_search *search, const mr_list *files)
{
    const char *flags = mr_format("-C %d -m %d", (int)search->options->context,
                                  (int)MR_MIN(search->left, INT32_MAX / 2) + MAX_CONTEXT);
    mr_bytes output = {0};
    MR_TRY(run_search_step(search, "lines", flags, files, &output));
    const char *name = NAME_START, *end = output.data + output.size;
    mr_list *lines = mr_list_new();
    for (const char *at = output.data, *stop; at < end; at = stop + 1) {
        bool is_name = mr_after(at, NAME_START);
        stop = strchrnul(at, is_name ? '\0' : '\n');
        if (!is_name) {
            parse_found_line(mr_memdup(at, (size_t)(stop - at)), lines);
        } else if (!mr_equal(at, name)) {
            MR_TRY(report_matches(search, name, lines));
            name = at;
            lines = mr_list_new();
        }
    }
    return report_matches(search, name, lines);
}

/* A search of one file is a search of its folder, with that as the only candidate. */
static int list_candidates(text_search *search, mr_bytes *listed)
{
    moor_file_info info = {0};
    const char *path = search->folder;
    if (path)
        MR_TRY(mr_files_stat(search->sandbox, path, true, &info));
    if (info.kind != MOOR_FILE_KIND_FILE)
        return run_search_step(search, "candidates", "", NULL, listed);
    const char *name = basename(path);
    search->folder = name > path ? mr_memdup(path, (size_t)(name - path)) : NULL;
    *listed = mr_text(mr_format("./%s", name));
    return 0;
}

int mr_sandbox_search(const mr_sandbox *sandbox, const char *pattern,
                      const moor_search_options *options, moor_search_match_callback each,
                      void *payload)
{
    if (options->context < 0 || options->context > MAX_CONTEXT)
        return mr_fail(MOOR_INVALID, "context: must be from 0 to %d", MAX_CONTEXT);
    if (options->limit < 0)
        return mr_fail(MOOR_INVALID, "limit: must not be negative");
    if (strchr(pattern, '\n'))
        return mr_fail(MOOR_INVALID, "pattern: must be one line");
    const char *path = options->path;
    MR_TRY(mr_files_begin(&sandbox, NULL, &path));
    text_search search = {
        sandbox,
        options,
        path,
        .what = mr_format("search %s for %.200s", path ? path : "the workspace", pattern),
        .flags = mr_format("-%s%s", options->literal ? "F" : "E", options->ignore_case ? "i" : ""),
        .pattern = pattern,
        .each = each,
        .payload = payload,
        .left = options->limit ? options->limit : INT64_MAX};
    mr_bytes listed = {0};
    mr_list *files = mr_list_new();
    MR_TRY(list_candidates(&search, &listed));
    MR_TRY(find_matching_files(&search, listed, files));
    for (size_t i = 0; i < files->count && search.left;) {
        MR_SCOPE;
        mr_list *batch = mr_list_new();
        while (i < files->count && batch->count < FILES_AT_ONCE)
            mr_list_add(batch, files->items[i++]);
        MR_TRY(search_files(&search, batch));
    }
    return 0;
}
