/* moorage ps, ps rm, and sandbox usage */
#include <inttypes.h>

#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"

const char *describe_status(moor_process_status status, int64_t exit_code)
{
    if (status == MOOR_PROCESS_STATUS_EXITED)
        return format("exited %" PRId64, exit_code);
    return status == MOOR_PROCESS_STATUS_LOST ? "lost" : "running";
}

/* Adds to the table, or prints JSON if there is none. */
static int list_process(const moor_process_info *info, void *rows)
{
    enum { MOST_WORDS = 20 };
    if (!rows) {
        print_json(moor_process_info_to_json(info));
        return 0;
    }
    const char *line = info->argv[0];
    for (size_t i = 1; line && info->argv[i] && i < MOST_WORDS; i++)
        line = format("%s %s", line, info->argv[i]);
    table_add(rows, MOOR_LIST(info->id, describe_status(info->status, info->exit_code),
                              info->pid ? format("%" PRId64, info->pid) : NULL,
                              info->started ? local_time(info->started) : NULL, line));
    return 0;
}

static moor_error *list_processes(moor_sandbox *sandbox, const arguments *args)
{
    if (text_option(args, OPT_JSON))
        return moor_sandbox_processes(sandbox, list_process, NULL, NULL);
    table rows = table_new(MOOR_LIST("PROCESS", "STATUS", "PID", "STARTED", "COMMAND"));
    moor_error *error = moor_sandbox_processes(sandbox, list_process, &rows, NULL);
    table_finish(&rows);
    return error;
}

static moor_error *remove_processes(moor_sandbox *sandbox, const arguments *args)
{
    moor_error *error = NULL;
    for (const char **id = args->operands + 1; *id && !error; id++) {
        moor_process *process;
        error = moor_sandbox_process(sandbox, *id, NULL, &process);
        if (!error)
            error = moor_process_remove(process, NULL);
        moor_process_close(process);
    }
    return error;
}

static moor_error *print_usage(moor_sandbox *sandbox, const arguments *args)
{
    moor_resource_usage *usage;
    moor_error *error = moor_sandbox_usage(sandbox, NULL, &usage);
    if (error)
        return error;
    if (text_option(args, OPT_JSON))
        print_json(moor_resource_usage_to_json(usage));
    else
        print(stdout, PLAIN,
              "%.1f MiB, %.0f%% CPU, %.2f s of CPU time, %" PRId64 " processes, %.1f MiB of disk\n",
              (double)usage->memory / (1 << 20), usage->cpu * 100, usage->cpu_time,
              usage->processes, (double)usage->disk / (1 << 20));
    moor_resource_usage_free(usage);
    return NULL;
}

int act_on_sandbox(moor_client *client, const arguments *args, sandbox_action act)
{
    moor_sandbox *sandbox;
    moor_error *error = moor_client_sandbox(client, args->operands[0], NULL, &sandbox);
    if (!error)
        error = act(sandbox, args);
    moor_sandbox_close(sandbox);
    return conclude(args, error);
}

int ps_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, list_processes);
}

int ps_rm_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, remove_processes);
}

int sandbox_usage_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, print_usage);
}
