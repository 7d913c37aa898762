#include "sandbox/changes/baseline.h"

#include "archive/tar.h"
#include "base/table.h"
#include "sandbox/lifecycle.h"
#include "store/lease.h"

struct mr_parcel {
    const mr_baseline *baseline;
    mr_spool *spool;
    mr_tar_writer *tar;
};

mr_baseline mr_baseline_of(const mr_sandbox *sandbox)
{
    return (mr_baseline){sandbox, mr_sandbox_path(sandbox, NULL),
                         mr_sandbox_state(sandbox, "baseline")};
}

const char *mr_baseline_lease(const mr_sandbox *sandbox)
{
    return mr_format("changes/%s", sandbox->id);
}

/* Its last holder may have died in a revert, whose missing files would pass for deletions. */
int mr_baseline_lock(const mr_sandbox *sandbox)
{
    mr_sandbox *now;
    MR_TRY(mr_lease_hold(sandbox->client->store, mr_baseline_lease(sandbox)));
    MR_TRY(mr_sandbox_find(sandbox->client, sandbox->id, &now));
    if (now->record.reverting)
        return mr_fail(MOOR_UNAVAILABLE, "a revert of %s has just been cut short; try again",
                       now->id);
    return 0;
}

static int run_in_baseline(const mr_baseline *baseline, const mr_script *script, int input_fd,
                           mr_sink sink, mr_bytes *output)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    /* Inside the baseline, which may be a mount, so that a file can be renamed into place. */
    const char *scratch =
        mr_format("%s/" MR_BASELINE_SCRATCH "/%s", baseline->path, mr_random_id());
    const char *const *args =
        mr_concat(MOOR_LIST(baseline->workspace, baseline->path, scratch), script->args);
    moor_exec_options options = {
        .input = script->input.data, .input_size = script->input.size, .input_fd = input_fd};
    mr_process *process = NULL;
    mr_sandbox_keep_alive(baseline->sandbox);
    MR_TRY(mr_script_start(&baseline->sandbox->box, &(mr_script){script->what, script->text, args},
                           options.input_size || input_fd, &process));
    MR_WITHIN(result_scope);
    moor_exec_result result;
    int code = mr_process_pour(process, &options, sink, &result);
    if (code == MOOR_LIMIT && !sink.write)
        return mr_fail(code, "%s gave more than 256 MiB", script->what);
    MR_TRY(code);
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return mr_script_outcome(script->what, &result);
}

int mr_baseline_run(const mr_baseline *baseline, const mr_script *script, mr_bytes *output)
{
    return run_in_baseline(baseline, script, 0, (mr_sink){0}, output);
}

int mr_baseline_pour(const mr_baseline *baseline, const mr_script *script, mr_sink output)
{
    return run_in_baseline(baseline, script, 0, output, NULL);
}

int mr_parcel_new(const mr_baseline *baseline, mr_parcel **out)
{
    mr_parcel *parcel = *out = MR_NEW(mr_parcel);
    parcel->baseline = baseline;
    MR_TRY(mr_spool_new(baseline->sandbox->client->home, &parcel->spool));
    return mr_tar_writer_new(mr_spool_sink(parcel->spool), false, &parcel->tar);
}

static int add_to_parcel(mr_parcel *parcel, const char *name, int64_t size, mr_source content)
{
    mr_tar_entry entry = {name, NULL, S_IFREG | 0600, size};
    MR_TRY(mr_tar_add(parcel->tar, &entry, content));
    return mr_yield();
}

int mr_parcel_add(mr_parcel *parcel, const char *name, mr_bytes content)
{
    MR_SCOPE;
    return add_to_parcel(parcel, name, (int64_t)content.size, mr_bytes_source(content));
}

int mr_parcel_add_blob(mr_parcel *parcel, const char *name, const mr_blob *blob)
{
    MR_SCOPE;
    return add_to_parcel(parcel, name, blob->size, mr_blob_source(blob));
}

const char *mr_nested_name(const mr_checkout *checkout)
{
    return mr_sha256(mr_text(checkout->prefix));
}

int mr_parcel_add_nested(mr_parcel *parcel, const mr_checkout *checkout, const char *head)
{
    const char *name = mr_nested_name(checkout);
    MR_TRY(mr_parcel_add(parcel, mr_format("nested/%s/top", name), mr_text(checkout->prefix)));
    return mr_parcel_add(parcel, mr_format("nested/%s/head", name), mr_text(head));
}

int mr_parcel_send(mr_parcel *parcel, const mr_script *script, mr_bytes *output)
{
    MR_TRY(mr_tar_end(parcel->tar));
    return run_in_baseline(parcel->baseline, script, mr_spool_rewind(parcel->spool), (mr_sink){0},
                           output);
}

const char *mr_next_field(mr_bytes *output)
{
    const char *field = output->data, *end = memchr(field, '\0', output->size);
    if (!end)
        return "";
    *output = (mr_bytes){end + 1, output->size - (size_t)(end + 1 - field)};
    return field;
}

mr_table *mr_next_names(mr_bytes *output)
{
    mr_table *names = mr_table_new();
    for (const char *name; *(name = mr_next_field(output));)
        mr_table_set(names, name, names);
    return names;
}

int mr_baseline_recall(const mr_baseline *baseline, mr_baseline_facts *out)
{
    mr_bytes fields = {0};
    MR_TRY(mr_baseline_run(baseline, &(mr_script){"reading the baseline", mr_sh_changes_recall},
                           &fields));
    out->prefix = mr_next_field(&fields);
    const char *checkout = mr_next_field(&fields), *end = strchrnul(checkout, '\n');
    out->branch = mr_memdup(checkout, (size_t)(end - checkout));
    out->head = *end && mr_is_object_id(end + 1) ? end + 1 : "";
    out->stamp = mr_next_field(&fields);
    out->branches = mr_split(mr_text(mr_next_field(&fields)), '\n');
    out->included = mr_next_field(&fields);
    out->has_bases = *mr_next_field(&fields);
    out->is_exact = *mr_next_field(&fields);
    out->offer = mr_next_field(&fields);
    out->nested = mr_split(mr_text(mr_next_field(&fields)), '\n');
    return 0;
}

/* Takes a record of git's raw output, and gives what it leaves at its path: "MODE ID PATH". */
static const char *next_outcome(mr_bytes *changes)
{
    const char *head = mr_next_field(changes);
    mr_list *fields = mr_split(mr_text(head), ' ');
    if (fields->count < 4)
        return NULL;
    const char *const *field = mr_items(fields);
    return mr_format("%s %s %s", field[1], field[3], mr_next_field(changes));
}

/* A squash or a rebase makes other commits, so what counts is that each file has been as offered.
 */
static int has_taken(const mr_repository *repository, const char *offer, bool *is_taken)
{
    const char *fork;
    mr_bytes offered, commits, since;
    MR_TRY(mr_repository_ask_line(repository, MOOR_LIST("merge-base", offer, "HEAD"), &fork));
    *is_taken = mr_equal(fork, offer);
    if (*is_taken || !*fork)
        return 0;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("rev-list", "HEAD", "--not", fork), &commits,
                             NULL));
    if (!commits.size)
        return 0;
    mr_git_command history = {MOOR_LIST("diff-tree", "-r", "-z", "--no-commit-id", "--stdin"),
                              .input = commits};
    MR_TRY(mr_repository_run(repository, &history, &since));
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("diff-tree", "-r", "-z", fork, offer), &offered,
                             NULL));
    mr_table *seen = mr_table_new();
    for (const char *outcome; (outcome = next_outcome(&since));)
        mr_table_set(seen, outcome, seen);
    *is_taken = offered.size;
    for (const char *outcome; *is_taken && (outcome = next_outcome(&offered));)
        *is_taken = mr_table_get(seen, outcome);
    return 0;
}

int mr_baseline_recall_for(const mr_baseline *baseline, const mr_folder *folder,
                           mr_baseline_facts *out)
{
    MR_TRY(mr_baseline_recall(baseline, out));
    bool is_taken = false;
    if (!mr_is_object_id(out->offer) || has_taken(folder->rules, out->offer, &is_taken) ||
        !is_taken)
        return mr_task_check();
    out->stamp = "";
    return mr_baseline_run(baseline, &(mr_script){"moving the bases", mr_sh_changes_accept_branch},
                           NULL);
}

static int run_if_possible(const mr_baseline *baseline, const char *text, const char *const *args,
                           mr_bytes *output)
{
    int code =
        mr_baseline_run(baseline, &(mr_script){"recording the workspace", text, args}, output);
    return code == MOOR_UNSUPPORTED ? 0 : code;
}

int mr_baseline_mark(const mr_baseline *baseline, const char *const *paths)
{
    MR_SCOPE;
    return run_if_possible(baseline, mr_sh_changes_mark, paths, NULL);
}

int mr_baseline_begin_setup(const mr_baseline *baseline, const char **before)
{
    mr_bytes tree = {"", 0};
    MR_TRY(run_if_possible(baseline, mr_sh_changes_absorb_setup, NULL, &tree));
    *before = mr_trim(tree);
    return 0;
}

int mr_baseline_end_setup(const mr_baseline *baseline, const char *before)
{
    MR_SCOPE;
    /* Set-up may be what installs git. */
    if (!mr_is_object_id(before))
        return mr_baseline_mark(baseline, NULL);
    return run_if_possible(baseline, mr_sh_changes_absorb_setup, MOOR_LIST(before), NULL);
}
