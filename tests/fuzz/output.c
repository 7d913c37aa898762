/* What git, stat, find, grep and tar print in a sandbox, which may have replaced them all. */
#include "fuzz.h"
#include "sandbox/files/files.h"
#include "sandbox/git/git.h"

/* The byte 0xff ends the output of one command. */
static mr_bytes printed;

static const moor_sandbox_layout any_layout = {.workspace = "/w"};
static const mr_sandbox any_sandbox = {.box.layout = &any_layout, .record.layout = &any_layout};

static int print_next(mr_bytes *output)
{
    if (output)
        *output = take_until(&printed, '\xff');
    return 0;
}

STAND_IN(int, mr_git_run)(const mr_git *git, const char *const *args, mr_bytes *output)
{
    (void)git, (void)args;
    return print_next(output);
}

static int take_commit(const moor_git_commit *commit, void *unused)
{
    (void)unused;
    require_encodable(&mr_git_commit_type, commit);
    return 0;
}

static int take_branch(const moor_git_branch *branch, void *unused)
{
    (void)unused;
    require_encodable(&mr_git_branch_type, branch);
    return 0;
}

void fuzz_git(mr_bytes input)
{
    moor_git_status status = {0};
    printed = input;
    if (!mr_sandbox_git_status(&any_sandbox, &(moor_git_status_options){0}, &status))
        require_encodable(&mr_git_status_type, &status);
    printed = input;
    mr_sandbox_git_log(&any_sandbox, &(moor_git_log_options){0}, take_commit, NULL);
    printed = input;
    mr_sandbox_git_branches(&any_sandbox, &(moor_git_branches_options){0}, take_branch, NULL);
}

STAND_IN(int, mr_sandbox_script)
(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *output)
{
    (void)sandbox, (void)script;
    return print_next(output);
}

static int take_file(const moor_file_info *info, void *unused)
{
    (void)unused;
    REQUIRE(info->name && !strchr(info->name, '/') && mr_utf8_valid(mr_text(info->path)));
    require_encodable(&mr_file_info_type, info);
    return 0;
}

static int take_match(const moor_search_match *match, void *unused)
{
    (void)unused;
    REQUIRE(match->line > 0 && mr_length(match->before) <= 2 && mr_length(match->after) <= 2);
    require_encodable(&mr_search_match_type, match);
    return 0;
}

void fuzz_listing(mr_bytes input)
{
    moor_file_info info;
    printed = input;
    if (!mr_sandbox_stat(&any_sandbox, "a/b", &(moor_stat_options){0}, &info))
        take_file(&info, NULL);
    printed = input;
    mr_sandbox_list_files(&any_sandbox, &(moor_list_files_options){0}, take_file, NULL);
    printed = input;
    mr_sandbox_search(&any_sandbox, "x", &(moor_search_options){.context = 2}, take_match, NULL);
}

static int collect(void *archive, mr_bytes piece)
{
    mr_buf_add(archive, piece.data, piece.size);
    return 0;
}

static bool stays_inside(const char *name)
{
    return *name != '/' && !strstr(mr_format("/%s/", name), "/../");
}

/* Giving up on a file takes little time, and leaks nothing, whatever size it claimed. */
static void abandon_huge_file(bool gzip)
{
    MR_SCOPE;
    mr_tar_writer *writer;
    mr_tar_entry entry = {.name = "huge", .mode = S_IFREG, .size = INT64_C(1) << 50};
    REQUIRE(mr_tar_writer_new((mr_sink){collect, mr_buf_new()}, gzip, &writer) == 0);
    REQUIRE(mr_tar_add(writer, &entry, mr_bytes_source(mr_text("a"))) == 0);
}

/* A name, then a hard link's target. The format itself is libarchive's to parse. */
void fuzz_tar_names(mr_bytes input)
{
    if (mr_equal(input.data, "abandon\n")) { /* too slow for every input */
        abandon_huge_file(false);
        abandon_huge_file(true);
    }
    mr_tar_entry entry = {.name = take_until(&input, '\n').data, .mode = S_IFREG | 0644};
    entry.target = *input.data ? input.data : NULL;
    mr_buf *archive = mr_buf_new();
    mr_tar_writer *writer;
    mr_tar_reader *reader;
    REQUIRE(mr_tar_writer_new((mr_sink){collect, archive}, false, &writer) == 0);
    if (mr_tar_add(writer, &entry, (mr_source){0}) || mr_tar_end(writer))
        return;
    REQUIRE(mr_tar_reader_new(mr_bytes_source(mr_buf_bytes(archive)), &reader) == 0);
    if (!mr_tar_next(reader, &entry) && entry.name)
        REQUIRE(stays_inside(entry.name) && (!entry.target || stays_inside(entry.target)));
}
