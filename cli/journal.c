/* moorage journal start, follow, status and prune */
#include <signal.h>

#include "commands.h"
#include "terminal.h"

static const char *run_id(const arguments *args)
{
    if (!text_option(args, OPT_ID))
        bad_usage(args, "%s needs --id", args->command->name);
    return text_option(args, OPT_ID);
}

static moor_error *find_run(moor_client *client, const arguments *args, moor_journal_run **run)
{
    const char *id = run_id(args);
    moor_sandbox *sandbox;
    *run = NULL;
    moor_error *error = moor_client_sandbox(client, args->operands[0], NULL, &sandbox);
    if (!error)
        error = moor_sandbox_journal(
            sandbox, id, MOOR_INIT(moor_journal_options, .folder = text_option(args, OPT_DIR)),
            run);
    moor_sandbox_close(sandbox);
    return error;
}

static moor_error *start_run(moor_sandbox *sandbox, const arguments *args)
{
    return moor_sandbox_start_journal(
        sandbox, run_id(args), args->operands + 1,
        MOOR_INIT(moor_start_journal_options, .folder = text_option(args, OPT_DIR),
                  .cwd = text_option(args, OPT_CWD), .env = args->values[OPT_ENV]),
        NULL);
}

int journal_start_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, start_run);
}

/* Once all its output has been passed on. A lost run stays, to be looked into. */
static int settle_run(moor_journal_run *run, const arguments *args)
{
    moor_journal_info *status;
    moor_error *error = moor_journal_run_describe(run, NULL, &status);
    if (error)
        return conclude(args, error);
    print_text(stderr, PLAIN, status->err, status->err_size);
    bool exited = status->status == MOOR_PROCESS_STATUS_EXITED;
    int exit_code = exit_code_of(status->status, status->exit_code);
    moor_journal_info_free(status);
    if (exited && !text_option(args, OPT_KEEP))
        error = moor_journal_run_remove(run, NULL);
    return error ? conclude(args, error) : exit_code;
}

int journal_follow_command(moor_client *client, const arguments *args)
{
    moor_journal_run *run;
    int write_failure = 0;
    signal(SIGPIPE, SIG_IGN);
    moor_error *error = find_run(client, args, &run);
    if (!error)
        error = moor_journal_run_follow(
            run, pass_chunk, &write_failure,
            MOOR_INIT(moor_follow_options, .offset = number_option(args, OPT_OFFSET)));
    int status = error ? conclude_passing(args, error, write_failure) : settle_run(run, args);
    moor_journal_run_close(run);
    return status;
}

int journal_status_command(moor_client *client, const arguments *args)
{
    moor_journal_run *run;
    moor_journal_info *status = NULL;
    moor_error *error = find_run(client, args, &run);
    if (!error)
        error = moor_journal_run_describe(run, NULL, &status);
    if (status && text_option(args, OPT_JSON)) {
        print_json(moor_journal_info_to_json(status));
    } else if (status) {
        print(stdout, PLAIN, "%s\n", describe_status(status->status, status->exit_code));
        print_text(stderr, PLAIN, status->err, status->err_size);
    }
    moor_journal_info_free(status);
    moor_journal_run_close(run);
    return conclude(args, error);
}

static moor_error *prune_runs(moor_sandbox *sandbox, const arguments *args)
{
    moor_pruned *pruned;
    moor_error *error = moor_sandbox_prune_journals(
        sandbox, MOOR_INIT(moor_prune_journals_options, .folder = text_option(args, OPT_DIR)),
        &pruned);
    if (error)
        return error;
    if (text_option(args, OPT_JSON))
        print_json(moor_pruned_to_json(pruned));
    else
        for (const char *const *id = pruned->removed; *id; id++)
            print(stdout, PLAIN, "%s\n", *id);
    moor_pruned_free(pruned);
    return NULL;
}

int journal_prune_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, prune_runs);
}
