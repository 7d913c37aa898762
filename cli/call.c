/* moorage call and calls */
#include <string.h>

#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"

static int list_call(const moor_provider_call_info *info, void *rows)
{
    if (!rows) {
        print_json(moor_provider_call_info_to_json(info));
        return 0;
    }
    const char *words = NULL;
    for (const char *const *name = info->required; *name; name++)
        words = words ? format("%s %s", words, *name) : *name;
    table_add(rows, MOOR_LIST(info->name, words ? words : "-", info->summary));
    return 0;
}

int calls_command(moor_client *client, const arguments *args)
{
    const char *provider = args->operands[0];
    if (text_option(args, OPT_JSON))
        return conclude(args, moor_client_provider_calls(client, provider, list_call, NULL, NULL));
    table rows = table_new(MOOR_LIST("CALL", "NEEDS", "DOES"));
    moor_error *error = moor_client_provider_calls(client, provider, list_call, &rows, NULL);
    table_finish(&rows);
    return conclude(args, error);
}

static int show_provider_event(const moor_provider_event *event, void *unused)
{
    (void)unused;
    print_json(moor_provider_event_to_json(event));
    flush_output();
    return 0;
}

static moor_error *show_reply(moor_error *error, moor_provider_reply *reply)
{
    if (!error)
        print_json(checked(strdup(reply->data)));
    moor_provider_reply_free(reply);
    return error;
}

static moor_error *call_on_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    const moor_call_provider_options *wanted =
        MOOR_INIT(moor_call_provider_options, .arguments = args->operands[2],
                  .on_event = show_provider_event);
    moor_provider_reply *reply;
    moor_error *error = moor_sandbox_call_provider(sandbox, args->operands[1], wanted, &reply);
    return show_reply(error, reply);
}

static int match_provider(const moor_provider_info *info, void *name)
{
    return !strcmp(info->name, name);
}

/* A provider comes before a session of the same name. */
static bool names_sandbox(moor_client *client, const char *name)
{
    moor_sandbox *sandbox = NULL;
    moor_error *error = moor_client_providers(client, match_provider, (void *)name, NULL);
    moor_error_free(error ? error : moor_client_sandbox(client, name, NULL, &sandbox));
    bool found = sandbox;
    moor_sandbox_close(sandbox);
    return found;
}

int call_command(moor_client *client, const arguments *args)
{
    const char *name = args->operands[0];
    bool on_sandbox = strchr(name, '/') || names_sandbox(client, name);
    if (on_sandbox && count_values(args, OPT_OPTION))
        bad_usage(args, "--option is for a call on a provider, not on a sandbox");
    if (on_sandbox)
        return act_on_sandbox(client, args, call_on_sandbox);
    const moor_account_call_options *wanted =
        MOOR_INIT(moor_account_call_options, .arguments = args->operands[2],
                  .provider_options = args->values[OPT_OPTION]);
    moor_provider_reply *reply;
    moor_error *error =
        moor_client_call_provider(client, args->operands[0], args->operands[1], wanted, &reply);
    return conclude(args, show_reply(error, reply));
}
