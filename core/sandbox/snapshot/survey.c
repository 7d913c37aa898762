/* guest/sh/snapshot/list.sh describes what is read here. None of it is trusted. */
#include "sandbox/snapshot/survey.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/task.h"

#define NANOSECONDS INT64_C(1000000000)

/*
 * A change within the same tick of the clock leaves a ctime as it was. A time with no fraction is
 * taken to be from a file system that counts whole seconds, or pairs of them.
 */
#define FINE_MARGIN (NANOSECONDS / 100)
#define COARSE_MARGIN (2 * NANOSECONDS)
enum { SETTLING_MS = 25 };

typedef struct {
    const mr_part *parts;
    const char *tops[MR_PART_COUNT]; /* each ends in "/.", which tells a part from one within it */
    const char *clock_path;
    const char *const *args; /* NULL if nothing is chosen */

    mr_arena **arena;
    mr_buf *text; /* from the start of the last record, which may be incomplete */
    size_t total;
    int64_t clock;
    mr_table *mapped; /* by "/NAME", and by inode */
    mr_survey survey;
} survey_work;

static const char *with_single_slashes(const char *path)
{
    mr_buf *plain = mr_buf_new();
    for (; *path; path++)
        if (*path != '/' || path[1] != '/')
            mr_buf_add(plain, path, 1);
    return plain->data;
}

/* Most paths are turned away by one comparison for each part. */
static void add_prunings(mr_list *args, const mr_part *part, const char *top)
{
    if (!part->spared->count)
        return;
    const char *pattern = mr_pattern_for(top);
    mr_list_extend(args, MOOR_LIST("-path", mr_format("%s/*", pattern)));
    const char *before = "(";
    MR_EACH (const char, path, mr_items(part->spared)) {
        mr_list_extend(
            args, MOOR_LIST(before, "-path", mr_format("%s/%s", pattern, mr_pattern_for(path))));
        before = "-o";
    }
    mr_list_extend(args, MOOR_LIST(")", "-prune", "-o"));
}

static const char *const *survey_arguments(survey_work *surveying)
{
    const mr_sandbox *sandbox = surveying->parts->sandbox;
    mr_list *starts = mr_list_new(), *prunings = mr_list_new();
    for (int i = 0; i < MR_PART_COUNT; i++) {
        const mr_part *part = &surveying->parts[i];
        const char *top = surveying->tops[i] = with_single_slashes(mr_format("%s/.", part->folder));
        MR_EACH (const char, path, mr_items(part->chosen))
            if (!mr_part_spares(part, path))
                mr_list_add(starts, *path ? mr_format("%s/%s", top, path) : top);
        add_prunings(prunings, part, top);
    }
    surveying->clock_path = with_single_slashes(mr_sandbox_state(sandbox, "clock"));
    const char *notes = mr_sandbox_state(sandbox, mr_format("unlocked-%s", mr_random_id()));
    mr_list_extend(starts, starts->count ? mr_items(prunings) : NULL);
    return starts->count ? mr_concat(MOOR_LIST(surveying->clock_path, notes), mr_items(starts))
                         : NULL;
}

/* The first nine digits after a point, if one comes before the path. */
static int64_t parse_fraction(const char *text)
{
    const char *digit = text + strcspn(text, "./");
    int64_t fraction = 0;
    for (int64_t unit = NANOSECONDS / 10;
         unit && *digit != '/' && *digit && *++digit >= '0' && *digit <= '9'; unit /= 10)
        fraction += (*digit - '0') * unit;
    return fraction;
}

static void parse_fields(char *at, mr_found_file *file)
{
    char kind = *at++;
    mode_t mode = (mode_t)strtoul(at, &at, kind == 'S' ? 16 : 8);
    file->mode = mode | (kind == 'f' ? S_IFREG : kind == 'd' ? S_IFDIR : kind == 'l' ? S_IFLNK : 0);
    file->mode &= S_IFMT | ACCESSPERMS | S_ISVTX;
    file->inode = (int64_t)strtoull(at, &at, 10);
    file->links = strtoll(at, &at, 10);
    file->size = strtoll(at, &at, 10);
    file->modified = strtoll(at, &at, 10);
    at += strcspn(at, " ");
    uint64_t seconds = strtoull(at, &at, 10);
    file->changed = (int64_t)((seconds * NANOSECONDS + (uint64_t)parse_fraction(at)) & INT64_MAX);
}

static bool is_settled(const survey_work *surveying, const mr_found_file *file)
{
    if (surveying->mapped) {
        MR_SCOPE;
        if (mr_table_get(surveying->mapped, strrchr(file->name, '/') ?: "") ||
            (file->links > 1 &&
             mr_table_get(surveying->mapped, mr_format("%" PRId64, file->inode))))
            return false;
    }
    return file->changed <
           surveying->clock - (file->changed % NANOSECONDS ? FINE_MARGIN : COARSE_MARGIN);
}

static bool is_plain_path(const char *path)
{
    for (const char *dot = path; (dot = strstr(dot, "/.")); dot += 2)
        if (strchr("/", dot[2]) || (dot[2] == '.' && strchr("/", dot[3])))
            return false;
    return !*path || (*path == '/' && strrchr(path, '/')[1]);
}

static void note_mapping(survey_work *surveying, const char *fields, const char *name)
{
    surveying->mapped = surveying->mapped ? surveying->mapped : mr_table_new();
    mr_table_set(surveying->mapped, name, surveying);
    mr_table_set(surveying->mapped, mr_format("%" PRId64, (int64_t)strtoull(fields, NULL, 10)),
                 surveying);
}

static int add_found_file(survey_work *surveying, const mr_part *part, const char *rest,
                          mr_found_file *file)
{
    if (!is_plain_path(rest))
        return mr_fail(MOOR_IO, "the sandbox listed %.200s, which leads outside its folder", rest);
    size_t start = strlen(part->name);
    char *name = mr_alloc_raw(start + strlen(rest) + 1);
    stpcpy(stpcpy(name, part->name), rest);
    if (mr_table_get(surveying->survey.by_name, name)) /* chosen paths may overlap */
        return 0;
    file->name = name;
    file->below = name + start + (*rest == '/');
    file->part = part;
    file->place = surveying->survey.files->count;
    file->is_settled = is_settled(surveying, file);
    mr_table_set(surveying->survey.by_name, name, file);
    mr_list_add(surveying->survey.files, file);
    return 0;
}

static int fail_as_garbled(void)
{
    return mr_fail(MOOR_IO, "the sandbox's list of its files cannot be read");
}

static int parse_survey_record(survey_work *surveying, char *record)
{
    MR_WITHIN(surveying->arena);
    const char *path = strchr(record, '/');
    if (path && *record == 'M') {
        note_mapping(surveying, record + 1, path);
        return 0;
    }
    mr_found_file *file = MR_NEW(mr_found_file);
    if (path)
        parse_fields(record, file);
    for (int i = 0; path && i < MR_PART_COUNT; i++) {
        const char *rest = mr_after(path, surveying->tops[i]);
        if (rest && (!*rest || *rest == '/'))
            return add_found_file(surveying, &surveying->parts[i], rest, file);
    }
    if (!mr_equal(path, surveying->clock_path))
        return fail_as_garbled();
    surveying->clock = file->changed;
    return 0;
}

/* The list is read as it comes, so that little is left to do once the walk has ended. */
static int add_survey_text(void *self, mr_bytes piece)
{
    survey_work *surveying = self;
    mr_buf *text = surveying->text;
    if (piece.size > MR_CONTENTS_MAX - surveying->total)
        return mr_fail(MOOR_LIMIT, "there are too many files: their list takes over 1 GiB");
    surveying->total += piece.size;
    size_t searched = text->size - MR_MIN(text->size, strlen("\n/"));
    mr_buf_add(text, piece.data, piece.size);
    if (memchr(piece.data, '\0', piece.size) ||
        memcmp(text->data, "//", MR_MIN(text->size, 2)) != 0)
        return fail_as_garbled();
    char *record = text->data;
    for (char *end = record + searched; (end = strstr(end, "\n//")); record = ++end) {
        *end = '\0';
        MR_TRY(parse_survey_record(surveying, record + 2));
    }
    mr_buf_drop(text, (size_t)(record - text->data));
    return 0;
}

static int walk_parts(survey_work *surveying)
{
    MR_SCOPE;
    mr_buf *text = surveying->text = mr_buf_new();
    mr_script script = {"list the files", mr_sh_snapshot_list, surveying->args};
    mr_script_stream *stream;
    MR_TRY(mr_sandbox_stream(surveying->parts->sandbox, script, false, &stream));
    MR_TRY(mr_pour(mr_script_output(stream), (mr_sink){add_survey_text, surveying}));
    if (text->size <= strlen("//"))
        return text->size ? fail_as_garbled() : 0;
    text->data[text->size - 1] = '\0';
    return parse_survey_record(surveying, text->data + 2);
}

int mr_survey_parts(const mr_part parts[MR_PART_COUNT], bool wait, mr_survey *out)
{
    survey_work *surveying = MR_NEW(survey_work);
    *out = (mr_survey){mr_list_new(), mr_table_new()};
    *surveying = (survey_work){parts, .arena = mr_scope_here(), .survey = *out};
    surveying->args = survey_arguments(surveying);
    if (!surveying->args)
        return 0;
    if (wait)
        MR_TRY(mr_sleep(SETTLING_MS));
    return walk_parts(surveying);
}

/* A table of contents is in the order of an earlier walk, so the next file is the likeliest. */
void mr_survey_match(const mr_survey *survey, const mr_contents *contents)
{
    size_t next = 0;
    MR_EACH (mr_saved_file, saved, mr_items(contents->files)) {
        mr_found_file *file = next < survey->files->count ? survey->files->items[next] : NULL;
        if (!file || !mr_equal(file->name, saved->entry.name))
            file = mr_table_get(survey->by_name, saved->entry.name);
        next = file ? file->place + 1 : next;
        saved->is_stale = !file || (file->mode ^ saved->entry.mode) & S_IFMT;
        if (!saved->is_stale)
            file->saved = saved;
    }
}

mr_found_file *mr_survey_parent(const mr_survey *survey, const char *name)
{
    MR_SCOPE;
    const char *slash = strrchr(name, '/');
    return slash ? mr_table_get(survey->by_name, mr_memdup(name, (size_t)(slash - name))) : NULL;
}
