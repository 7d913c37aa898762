/* moorage sandbox pause, resume, extend and label, and moorage providers */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"

static int64_t memory_from(const arguments *args)
{
    static const char units[] = "kKmMgGtT";
    const char *text = text_option(args, OPT_MEMORY);
    if (!text)
        return 0;
    char *rest;
    double size = strtod(text, &rest);
    const char *unit = *rest ? strchr(units, *rest) : NULL;
    if (unit) {
        size *= (double)(1LL << 10 * (1 + (unit - units) / 2));
        rest++;
    }
    if (*rest || !(size >= 1 && size < 0x1p62))
        bad_usage(args, "--memory %s: expected a size such as 512M or 2G", text);
    return (int64_t)size;
}

static double cpus_from(const arguments *args)
{
    const char *text = text_option(args, OPT_CPUS);
    if (!text)
        return 0;
    char *rest;
    double cpus = strtod(text, &rest);
    if (*rest || !(cpus > 0))
        bad_usage(args, "--cpus %s: expected a number of cores such as 0.5 or 2", text);
    return cpus;
}

void add_life_options(const arguments *args, moor_sandbox_options *wanted)
{
    wanted->image = text_option(args, OPT_IMAGE);
    wanted->labels = args->values[OPT_LABEL];
    wanted->ttl = seconds_option(args, OPT_TTL);
    wanted->on_expiry = choice_option(args, OPT_ON_EXPIRY);
    wanted->idle_pause = seconds_option(args, OPT_IDLE_PAUSE);
    wanted->memory = memory_from(args);
    wanted->cpus = cpus_from(args);
    wanted->max_processes = number_option(args, OPT_MAX_PROCESSES);
    if (text_option(args, OPT_MAX_PROCESSES) && !wanted->max_processes)
        bad_usage(args, "--max-processes 0: leave the option out for no limit");
}

static moor_error *pause_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    (void)args;
    return moor_sandbox_pause(sandbox, NULL);
}

static moor_error *resume_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    (void)args;
    return moor_sandbox_resume(sandbox, NULL);
}

static moor_error *extend_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    moor_sandbox_info *info;
    moor_error *error = moor_sandbox_extend(sandbox, seconds_option(args, OPT_TTL), NULL, &info);
    if (!error)
        print(stdout, PLAIN, "%s lives until %s\n", info->id, local_time(info->expires));
    moor_sandbox_info_free(info);
    return error;
}

static moor_error *label_sandbox(moor_sandbox *sandbox, const arguments *args)
{
    moor_sandbox_info *info;
    moor_error *error =
        moor_sandbox_label(sandbox,
                           MOOR_INIT(moor_label_options, .set = args->values[OPT_LABEL],
                                     .remove = args->values[OPT_UNLABEL]),
                           &info);
    for (size_t i = 0; !error && info->labels[i]; i++)
        print(stdout, PLAIN, "%s\n", info->labels[i]);
    moor_sandbox_info_free(info);
    return error;
}

int sandbox_pause_command(moor_client *client, const arguments *args)
{
    return for_each_sandbox(client, args, pause_sandbox);
}

int sandbox_resume_command(moor_client *client, const arguments *args)
{
    return for_each_sandbox(client, args, resume_sandbox);
}

int sandbox_extend_command(moor_client *client, const arguments *args)
{
    if (!text_option(args, OPT_TTL))
        bad_usage(args, "say how long it should live from now, with --ttl");
    return for_each_sandbox(client, args, extend_sandbox);
}

int sandbox_label_command(moor_client *client, const arguments *args)
{
    return for_each_sandbox(client, args, label_sandbox);
}

/* Adds to the table, or prints JSON if there is none. */
static int list_provider(const moor_provider_info *info, void *rows)
{
    if (!rows) {
        print_json(moor_provider_info_to_json(info));
        return 0;
    }
    const char *words = NULL;
    for (const char *const *name = info->capabilities; *name; name++)
        words = words ? format("%s %s", words, *name) : *name;
    table_add(rows, MOOR_LIST(info->name, words));
    return 0;
}

int providers_command(moor_client *client, const arguments *args)
{
    if (text_option(args, OPT_JSON))
        return conclude(args, moor_client_providers(client, list_provider, NULL, NULL));
    table rows = table_new(MOOR_LIST("PROVIDER", "CAPABILITIES"));
    moor_error *error = moor_client_providers(client, list_provider, &rows, NULL);
    table_finish(&rows);
    return conclude(args, error);
}
