/* The provider checks on files and snapshots. */
#include "api/checks/provider.h"

/* Its last character stands for the byte 0xE9, which is not UTF-8. */
#define AWKWARD_NAME "-a b\n'\"\\*:1:\uEFE9"

static int add_listed_file(const moor_file_info *info, void *text)
{
    mr_buf_printf(text, "%s %o %s|", info->name, (unsigned)info->mode,
                  info->target ? info->target : "");
    return 0;
}

static int add_search_match(const moor_search_match *match, void *text)
{
    mr_buf_printf(text, "%s %d %s %s|", match->path, (int)match->line, mr_join(match->before, ","),
                  match->text);
    return 0;
}

int mr_check_files(void *arg)
{
    const mr_trial *trial = arg;
    const mr_sandbox *sandbox = trial->loaded;
    moor_file_content content = {0};
    MR_TRY(mr_sandbox_write_file(sandbox, "files/" AWKWARD_NAME, "one\ntwo\n", 8,
                                 &(moor_write_file_options){.mode = 0751}));
    const moor_read_file_options part = {.offset = 2, .limit = 3}, whole = {0};
    MR_TRY(mr_sandbox_read_file(sandbox, "files/" AWKWARD_NAME, &part, &content));
    MR_EXPECT(mr_equal(content.data, "e\nt"), "a part of a file was read wrongly");
    int code = mr_sandbox_read_file(sandbox, "files/none", &whole, &content);
    MR_EXPECT(code == MOOR_NOT_FOUND && mr_equal(mr_failed()->errno_name, "ENOENT"),
              "reading a missing file did not fail with not_found and ENOENT");
    const moor_new_file binary = {.path = "files/b", .data = "two\n\0", .data_size = 5};
    MR_TRY(mr_sandbox_write_files(sandbox, (const moor_new_file *[]){&binary, NULL}));
    MR_TRY(mr_sandbox_move(sandbox, "files/b", "files/binary"));
    MR_TRY(mr_trial_expect(trial, "ln -s 'x\ny' files/link", ""));

    mr_buf *seen = mr_buf_new();
    MR_TRY(mr_sandbox_list_files(sandbox, &(moor_list_files_options){.path = "files"},
                                 add_listed_file, seen));
    MR_TRY(mr_sandbox_search(sandbox, "tw.", &(moor_search_options){.path = "files", .context = 1},
                             add_search_match, seen));
    MR_EXPECT(mr_equal(seen->data, AWKWARD_NAME " 751 |binary 644 |link 777 x\ny|"
                                                "files/" AWKWARD_NAME " 2 one two|"),
              "a listing and a search gave: %s", seen->data);
    return mr_sandbox_remove_file(sandbox, "files", &(moor_remove_file_options){.recursive = true});
}

typedef struct {
    const mr_trial *trial;
    moor_snapshot_info snapshot;
} snapshot_trial;

static int delete_trial_snapshot(void *arg)
{
    const snapshot_trial *run = arg;
    return mr_client_delete_snapshot(run->trial->client, run->snapshot.id);
}

static int expect_snapshot_step(const mr_trial *trial, const char *step, const char *expected)
{
    return mr_trial_expect(trial, mr_format("set -- %s; %s", step, mr_sh_checks_snapshot),
                           expected);
}

static int spoil_and_revert(void *arg)
{
    const snapshot_trial *run = arg;
    const mr_trial *trial = run->trial;
    MR_TRY(expect_snapshot_step(trial, "spoil", ""));
    MR_TRY(mr_sandbox_revert(trial->client, &trial->sandbox, run->snapshot.id));
    return expect_snapshot_step(trial, "show", "555 .\n700 empty\n755 run\nrun\n ff 00\nnoted\n");
}

/* Only its own paths, since the home of a provider under test may hold much else. */
int mr_check_snapshot(void *trial)
{
    snapshot_trial run = {trial};
    MR_TRY(expect_snapshot_step(trial, "make", ""));
    moor_snapshot_options options = {.paths = MOOR_LIST("kept", "~/.moorage-note")};
    MR_TRY(mr_sandbox_snapshot(run.trial->loaded, &options, &run.snapshot));
    int code = mr_protect(spoil_and_revert, &run);
    mr_clean_up(delete_trial_snapshot, &run);
    return code;
}
