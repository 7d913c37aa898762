/* moorage sandbox create, ls and rm */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"

static size_t list_length(const char **list)
{
    size_t length = 0;
    while (list[length])
        length++;
    return length;
}

const char *const *secrets_from(const arguments *args)
{
    const char **names = args->values[OPT_SECRET];
    const char **secrets = new_list(list_length(names));
    for (size_t i = 0; names[i]; i++) {
        if (strchr(names[i], '='))
            bad_usage(args,
                      "--secret takes only a name, since others can read a command line: "
                      "export the variable first");
        const char *value = getenv(names[i]);
        if (!value)
            bad_usage(args, "--secret %s: there is no such variable in the environment", names[i]);
        secrets[i] = format("%s=%s", names[i], value);
    }
    return secrets;
}

static bool cut_suffix(char *text, const char *suffix)
{
    char *last = strrchr(text, *suffix);
    if (!last || strcmp(last, suffix))
        return false;
    *last = '\0';
    return true;
}

static moor_mount *parse_mount(const arguments *args, const char *text)
{
    char *host = format("%s", text);
    bool writable = !cut_suffix(host, ":ro") && cut_suffix(host, ":rw");
    char *colon = strrchr(host, ':');
    if (!colon || colon == host || colon[1] != '/')
        bad_usage(args, "--mount %s: expected HOST:PATH or HOST:PATH:rw, with an absolute PATH",
                  text);
    *colon = '\0';
    moor_mount *mount = keep(malloc(sizeof *mount));
    *mount = (moor_mount){sizeof *mount, .host = host, .path = colon + 1, .writable = writable};
    return mount;
}

moor_sandbox_options sandbox_options_from(const arguments *args)
{
    const char **texts = args->values[OPT_MOUNT];
    const moor_mount **mounts = new_list(list_length(texts));
    for (size_t i = 0; texts[i]; i++)
        mounts[i] = parse_mount(args, texts[i]);
    moor_sandbox_options wanted = {
        .struct_size = sizeof(moor_sandbox_options),
        .cancel = catch_interrupt(),
        .provider = text_option(args, OPT_PROVIDER),
        .provider_options = args->values[OPT_OPTION],
        .copy = text_option(args, OPT_COPY),
        .include = args->values[OPT_INCLUDE],
        .workspace = text_option(args, OPT_WORKSPACE),
        .from_snapshot = text_option(args, OPT_FROM_SNAPSHOT),
        .mounts = mounts,
        .env = args->values[OPT_ENV],
        .secrets = secrets_from(args),
        .setup = args->values[OPT_SETUP],
        .manifest_file = text_option(args, OPT_MANIFEST),
        .toolchains = text_option(args, OPT_TOOLCHAINS),
        .network = choice_option(args, OPT_NETWORK),
        .allow_hosts = args->values[OPT_ALLOW_HOST],
        .keys = keys_from(args),
        .key = text_option(args, OPT_KEY),
        .tenant = text_option(args, OPT_TENANT),
        .on_progress = print_progress,
    };
    add_life_options(args, &wanted);
    return wanted;
}

int sandbox_create_command(moor_client *client, const arguments *args)
{
    moor_sandbox_options wanted = sandbox_options_from(args);
    moor_sandbox *sandbox;
    moor_error *error = moor_client_create_sandbox(client, &wanted, &sandbox);
    if (!error)
        print(stdout, PLAIN, "%s\n", moor_sandbox_id(sandbox));
    moor_sandbox_close(sandbox);
    return conclude(args, error);
}

/* Adds to the table, or prints JSON if there is none. */
static int list_sandbox(const moor_sandbox_info *info, void *rows)
{
    static const char *const statuses[] = {
        [MOOR_SANDBOX_STATUS_CREATING] = "creating", [MOOR_SANDBOX_STATUS_RUNNING] = "running",
        [MOOR_SANDBOX_STATUS_PAUSED] = "paused",     [MOOR_SANDBOX_STATUS_STOPPED] = "stopped",
        [MOOR_SANDBOX_STATUS_GONE] = "gone",         [MOOR_SANDBOX_STATUS_UNKNOWN] = "unknown",
    };
    static const char *const networks[] = {[MOOR_NETWORK_NONE] = "none",
                                           [MOOR_NETWORK_HOST] = "host",
                                           [MOOR_NETWORK_ALLOW_LIST] = "allow_list"};
    if (rows && info->reason)
        print(stderr, DIM, "%s: %s\n", info->id, info->reason);
    if (rows)
        table_add(rows, MOOR_LIST(info->id, NAME_IN(statuses, info->status),
                                  NAME_IN(networks, info->network), local_time(info->created),
                                  info->tenant, info->key));
    else
        print_json(moor_sandbox_info_to_json(info));
    return 0;
}

int sandbox_ls_command(moor_client *client, const arguments *args)
{
    const moor_sandboxes_options *filter =
        MOOR_INIT(moor_sandboxes_options, .tenant = text_option(args, OPT_TENANT),
                  .labels = args->values[OPT_LABEL]);
    if (text_option(args, OPT_JSON))
        return conclude(args, moor_client_sandboxes(client, list_sandbox, NULL, filter));

    table rows = table_new(MOOR_LIST("SANDBOX", "STATUS", "NETWORK", "CREATED", "TENANT", "KEY"));
    moor_error *error = moor_client_sandboxes(client, list_sandbox, &rows, filter);
    table_finish(&rows);
    return conclude(args, error);
}

int for_each_sandbox(moor_client *client, const arguments *args,
                     moor_error *(*act)(moor_sandbox *sandbox, const arguments *args))
{
    int status = EXIT_SUCCESS;
    for (const char **id = args->operands; *id; id++) {
        moor_sandbox *sandbox;
        moor_error *error = moor_client_sandbox(client, *id, NULL, &sandbox);
        if (!error)
            error = act(sandbox, args);
        if (error)
            status = conclude(args, error);
        moor_sandbox_close(sandbox);
    }
    return status;
}

static moor_error *destroy_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    (void)args;
    return moor_sandbox_destroy(sandbox, NULL);
}

/* Where nothing can tell, as without git, only a copy of the user's folder is worth keeping. */
moor_error *destroy_if_unchanged(moor_sandbox *sandbox, const arguments *args)
{
    moor_diff *diff = NULL;
    moor_error_free(moor_sandbox_diff(sandbox, MOOR_INIT(moor_diff_options, .stat = true), &diff));
    bool may_be_copy = text_option(args, OPT_COPY) || text_option(args, OPT_IF_UNCHANGED);
    bool has_work = diff ? *diff->files || *diff->notes : may_be_copy;
    moor_diff_free(diff);
    if (!has_work)
        return moor_sandbox_destroy(sandbox, NULL);
    print(stderr, PLAIN, "The sandbox is kept, for its changes: %s\n",
          suggest(args, "diff", moor_sandbox_id(sandbox)));
    return NULL;
}

int sandbox_rm_command(moor_client *client, const arguments *args)
{
    return for_each_sandbox(
        client, args, text_option(args, OPT_IF_UNCHANGED) ? destroy_if_unchanged : destroy_sandbox);
}

static moor_error *forget_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    (void)args;
    return moor_sandbox_forget(sandbox, NULL);
}

int sandbox_forget_command(moor_client *client, const arguments *args)
{
    return for_each_sandbox(client, args, forget_sandbox);
}
