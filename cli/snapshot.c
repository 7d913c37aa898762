/* moorage sandbox snapshot, revert and fork; moorage snapshots */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"

static void say_what_is_left_out(const moor_snapshot_info *info)
{
    if (!info->image || info->native || *info->paths)
        return;
    bool forks_root = !strncmp(info->sandbox, "bubblewrap/", strlen("bubblewrap/"));
    complain(
        format("the snapshot has the workspace and the home, but not packages or other changes "
               "elsewhere in the image; %s",
               forks_root ? "`moorage sandbox fork` keeps those"
                          : "--native keeps those, on a provider that has native_snapshots"));
}

static moor_error *take_snapshot(moor_sandbox *sandbox, const arguments *args)
{
    moor_snapshot_info *info;
    moor_error *error = moor_sandbox_snapshot(
        sandbox,
        MOOR_INIT(moor_snapshot_options, .cancel = catch_interrupt(), .tags = args->values[OPT_TAG],
                  .paths = args->values[OPT_PATH], .native = text_option(args, OPT_NATIVE) != NULL),
        &info);
    if (error)
        return error;
    for (const char *const *path = info->masked; *path; path++)
        if (strncmp(*path, "baseline/", strlen("baseline/")) != 0)
            complain(format("a secret was cut out of %s, and is needed to restore it", *path));
    say_what_is_left_out(info);
    print(stdout, PLAIN, "%s\n", info->id);
    moor_snapshot_info_free(info);
    return NULL;
}

static moor_error *revert(moor_sandbox *sandbox, const arguments *args)
{
    return moor_sandbox_revert(sandbox, args->operands[1],
                               MOOR_INIT(moor_revert_options, .cancel = catch_interrupt()));
}

static moor_error *fork_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    moor_sandbox *copy;
    moor_error *error = moor_sandbox_fork(sandbox,
                                          MOOR_INIT(moor_fork_options, .cancel = catch_interrupt(),
                                                    .provider = text_option(args, OPT_PROVIDER),
                                                    .provider_options = args->values[OPT_OPTION],
                                                    .on_progress = print_progress,
                                                    .key = text_option(args, OPT_KEY)),
                                          &copy);
    if (!error)
        print(stdout, PLAIN, "%s\n", moor_sandbox_id(copy));
    moor_sandbox_close(copy);
    return error;
}

int sandbox_snapshot_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, take_snapshot);
}

int sandbox_revert_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, revert);
}

int sandbox_fork_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, fork_sandbox);
}

/* Adds to the table, or prints JSON if there is none. */
static int list_snapshot(const moor_snapshot_info *info, void *rows)
{
    if (!rows) {
        print_json(moor_snapshot_info_to_json(info));
        return 0;
    }
    const char *tags = NULL;
    for (const char *const *tag = info->tags; *tag; tag++)
        tags = tags ? format("%s,%s", tags, *tag) : *tag;
    table_add(rows, MOOR_LIST(info->id, info->sandbox, local_time(info->created),
                              format("%" PRId64, info->size), tags));
    return 0;
}

/* Snapshots outlive their sandbox, so one that is gone can still be named. */
static moor_error *resolve_sandbox(moor_client *client, const char **name)
{
    moor_sandbox *sandbox;
    moor_error *error = moor_client_sandbox(client, *name, NULL, &sandbox);
    if (sandbox)
        *name = format("%s", moor_sandbox_id(sandbox));
    moor_sandbox_close(sandbox);
    if (!error)
        return NULL;

    moor_session *session;
    moor_session_info *info = NULL;
    moor_error_free(moor_client_attach(client, *name, NULL, &session));
    if (session)
        moor_error_free(moor_session_describe(session, NULL, &info));
    if (info)
        *name = format("%s", info->sandbox);
    moor_session_info_free(info);
    moor_session_close(session);
    if (!strchr(*name, '/'))
        return error;
    moor_error_free(error);
    return NULL;
}

int snapshots_command(moor_client *client, const arguments *args)
{
    if (text_option(args, OPT_TAG) && args->values[OPT_TAG][1])
        bad_usage(args, "--tag was given twice");
    const char *sandbox = text_option(args, OPT_SANDBOX);
    moor_error *error = sandbox ? resolve_sandbox(client, &sandbox) : NULL;
    if (error)
        return conclude(args, error);
    const moor_snapshots_options *filter =
        MOOR_INIT(moor_snapshots_options, .sandbox = sandbox, .tag = text_option(args, OPT_TAG),
                  .tenant = text_option(args, OPT_TENANT));
    if (text_option(args, OPT_JSON))
        return conclude(args, moor_client_snapshots(client, list_snapshot, NULL, filter));

    table rows = table_new(MOOR_LIST("SNAPSHOT", "SANDBOX", "CREATED", "BYTES", "TAGS"));
    error = moor_client_snapshots(client, list_snapshot, &rows, filter);
    table_finish(&rows);
    return conclude(args, error);
}

int snapshots_rm_command(moor_client *client, const arguments *args)
{
    int status = EXIT_SUCCESS;
    for (const char **id = args->operands; *id; id++)
        status |= conclude(args, moor_client_delete_snapshot(client, *id, NULL));
    return status;
}
