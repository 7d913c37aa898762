/* The provider checks on what outlives a command, and what must not. */
#include "api/checks/provider.h"

#include "io/task.h"

enum { CONCURRENT_COMMANDS = 6 };

int mr_trial_expect_tree_gone(const mr_trial *trial)
{
    return mr_trial_expect(trial, mr_sh_checks_survivors, "");
}

/* A slow sandbox gets longer, until the tree has had time to grow. */
int mr_check_timeout(void *trial)
{
    moor_exec_result result = {0};
    for (int seconds = 1; result.out_size == 0; seconds *= 4) {
        MR_TRY(mr_trial_shell(trial, mr_sh_checks_unruly_tree,
                              MOOR_INIT(moor_exec_options, .timeout = seconds), &result));
        MR_EXPECT(result.timed_out, "the command ended with %d, and not by its timeout",
                  (int)result.exit_code);
    }
    return mr_trial_expect_tree_gone(trial);
}

static int cancel_once_grown(const moor_output *output, void *payload)
{
    (void)payload;
    return output->stream == MOOR_STREAM_STDOUT ? mr_fail(MOOR_CANCELLED, "it has grown") : 0;
}

static int grow_and_cancel(void *trial)
{
    moor_exec_result result;
    MR_TRY(mr_trial_shell(trial, mr_sh_checks_unruly_tree,
                          MOOR_INIT(moor_exec_options, .on_output = cancel_once_grown), &result));
    return mr_fail(MOOR_PLUGIN, "the command ended with %d before it could be cancelled",
                   (int)result.exit_code);
}

int mr_check_cancel(void *trial)
{
    int code = mr_scoped(grow_and_cancel, trial);
    return code == MOOR_CANCELLED ? mr_trial_expect_tree_gone(trial) : code;
}

int mr_check_background_child(void *trial)
{
    MR_TRY(mr_trial_expect(trial, "sleep 600 & echo $! >child; echo started", "started\n"));
    return mr_trial_expect(
        trial, "grep -q '^State:.[^ZX]' /proc/$(cat child)/status && echo alive; kill $(cat child)",
        "alive\n");
}

typedef struct {
    const mr_trial *trial;
    int number;
    mr_task *task;
} concurrent_command;

/* None can end until all have started. */
static int meet_the_others(void *arg)
{
    const concurrent_command *command = arg;
    return mr_trial_expect(
        command->trial,
        mr_format("echo >>met; until [ $(wc -l <met) = %d ]; do sleep 0.1; done; echo %d",
                  CONCURRENT_COMMANDS, command->number),
        mr_format("%d\n", command->number));
}

int mr_check_concurrency(void *trial)
{
    concurrent_command commands[CONCURRENT_COMMANDS];
    MR_SCOPE;
    for (int i = 0; i < CONCURRENT_COMMANDS; i++) {
        commands[i] = (concurrent_command){.trial = trial, .number = i};
        commands[i].task = mr_task_fork(meet_the_others, &commands[i]);
    }
    for (int i = 0; i < CONCURRENT_COMMANDS; i++)
        MR_TRY(mr_task_join(commands[i].task));
    return 0;
}
