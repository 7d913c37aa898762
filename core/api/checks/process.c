/* The provider checks on processes and terminals. */
#include "api/checks/provider.h"

#include "process/process.h"

typedef struct {
    const mr_trial *trial;
    moor_process process;
    mr_buf *output;
    const char *awaited; /* stops the reading, unless it is NULL */
} trial_process;

static int spawn_trial(const mr_trial *trial, const char *text, const moor_spawn_options *options,
                       trial_process *out)
{
    *out = (trial_process){trial, .output = mr_buf_new()};
    return mr_sandbox_spawn_process(trial->loaded, MOOR_LIST("sh", "-c", text), options,
                                    &out->process);
}

/* Afresh for each operation, as for a user's call. */
static mr_durable *process_of(const trial_process *run)
{
    mr_durable *process;
    mr_durable_new(run->trial->loaded, NULL, run->process.id, &process);
    return process;
}

static int collect_chunk(const moor_output_chunk *chunk, void *arg)
{
    trial_process *run = arg;
    MR_EXPECT(chunk->stream == MOOR_STREAM_STDOUT, "its stderr holds \"%s\"",
              mr_trim((mr_bytes){chunk->data, chunk->data_size}));
    mr_buf_add(run->output, chunk->data, chunk->data_size);
    return run->awaited && strstr(run->output->data, run->awaited) ? MOOR_CANCELLED : 0;
}

/* Until its output holds `awaited`, or with NULL to its end. */
static int follow_trial(trial_process *run, const char *awaited)
{
    run->awaited = awaited;
    moor_output_options rest = {.stdout_offset = (int64_t)run->output->size, .follow = true};
    int code = mr_process_output(process_of(run), &rest, collect_chunk, run);
    if (code == MOOR_CANCELLED)
        return mr_task_check();
    MR_TRY(code);
    MR_EXPECT(!awaited, "it ended, having written \"%.200s\"", run->output->data);
    return 0;
}

static int expect_trial_end(trial_process *run, int exit_code)
{
    moor_process_info info = {0};
    MR_TRY(follow_trial(run, NULL));
    MR_TRY(mr_process_wait(process_of(run), &info));
    MR_EXPECT(info.exit_code == exit_code, "its exit code is %d, not %d", (int)info.exit_code,
              exit_code);
    return 0;
}

int mr_check_process_input(void *arg)
{
    enum { SIZE = 200000 };
    const mr_trial *trial = arg;
    trial_process run;
    MR_TRY(spawn_trial(trial, "printf %s $(wc -c); exit 7",
                       &(moor_spawn_options){.open_input = true}, &run));
    MR_TRY(mr_process_write(process_of(&run), mr_alloc(SIZE), SIZE));
    MR_TRY(mr_process_close_input(process_of(&run)));
    MR_TRY(expect_trial_end(&run, 7));
    MR_EXPECT(mr_equal(run.output->data, "200000"), "it wrote \"%.200s\"", run.output->data);
    return mr_process_remove(process_of(&run));
}

int mr_check_process_signal(void *arg)
{
    const mr_trial *trial = arg;
    trial_process run;
    MR_TRY(spawn_trial(trial, mr_sh_checks_unruly_tree, MOOR_INIT(moor_spawn_options), &run));
    MR_TRY(follow_trial(&run, "grown\n"));
    MR_TRY(mr_process_signal(process_of(&run), "KILL"));
    MR_TRY(mr_trial_expect_tree_gone(trial));
    MR_TRY(expect_trial_end(&run, 128 + 9));
    return mr_process_remove(process_of(&run));
}

int mr_check_terminal(void *arg)
{
    enum { LAST_NUMBER = 50000 };
    const mr_trial *trial = arg;
    trial_process run;
    moor_spawn_options options = {.terminal =
                                      MOOR_INIT(moor_terminal_size, .columns = 90, .rows = 30)};
    int code = spawn_trial(trial, "stty size; read -r last; stty size; seq 1 $last; exit 5",
                           &options, &run);
    if (code)
        return code == MOOR_UNSUPPORTED ? 0 : code; /* declared, which is all that is asked */
    MR_TRY(follow_trial(&run, "\n"));
    MR_TRY(mr_process_resize(process_of(&run), 100, 40));
    const char *keys = mr_format("%d\r", LAST_NUMBER);
    MR_TRY(mr_process_write(process_of(&run), keys, strlen(keys)));
    MR_TRY(expect_trial_end(&run, 5));

    mr_buf *expected = mr_buf_new();
    mr_buf_printf(expected, "30 90\r\n%s\n40 100\r\n", keys);
    for (int number = 1; number <= LAST_NUMBER; number++)
        mr_buf_printf(expected, "%d\r\n", number);
    MR_EXPECT(mr_equal(run.output->data, expected->data),
              "it showed %zu bytes, not %zu, from \"%.40s\"", run.output->size, expected->size,
              run.output->data);
    return mr_process_remove(process_of(&run));
}

int mr_check_usage(void *arg)
{
    const mr_trial *trial = arg;
    trial_process run;
    moor_resource_usage usage = {0};
    MR_TRY(spawn_trial(trial, "echo; exec sleep 600", MOOR_INIT(moor_spawn_options), &run));
    MR_TRY(follow_trial(&run, "\n"));
    MR_TRY(mr_sandbox_usage(trial->loaded, &usage));
    MR_EXPECT(usage.processes > 0 && usage.memory > 0, "no process seems to use any memory");
    return mr_process_remove(process_of(&run));
}
