/* moorage agents, agents install and agents add */
#include "commands.h"
#include "table.h"
#include "terminal.h"

/* Adds to the table, or prints JSON if there is none. */
static int list_agent(const moor_agent_info *agent, void *rows)
{
    const char *installed = agent->installed ? "installed" : "not installed";
    if (rows)
        table_add(rows, MOOR_LIST(agent->name, agent->version,
                                  agent->command ? "registered" : installed, agent->command));
    else
        print_json(moor_agent_info_to_json(agent));
    return 0;
}

int agents_command(moor_client *client, const arguments *args)
{
    if (text_option(args, OPT_JSON))
        return conclude(args, moor_client_agents(client, list_agent, NULL, NULL));
    table rows = table_new(MOOR_LIST("NAME", "VERSION", "STATUS", "COMMAND"));
    moor_error *error = moor_client_agents(client, list_agent, &rows, NULL);
    table_finish(&rows);
    return conclude(args, error);
}

int agents_install_command(moor_client *client, const arguments *args)
{
    moor_error *error = NULL;
    for (size_t i = 0; i < args->operand_count && !error; i++)
        error = moor_client_install_agent(
            client, args->operands[i],
            MOOR_INIT(moor_install_agent_options, .on_progress = print_progress));
    return conclude(args, error);
}

int agents_add_command(moor_client *client, const arguments *args)
{
    const moor_agent_options *wanted =
        MOOR_INIT(moor_agent_options, .terminal_command = text_option(args, OPT_TERMINAL_COMMAND));
    return conclude(
        args, moor_client_register_agent(client, args->operands[0], args->operands[1], wanted));
}

moor_error *report_unsupported(moor_session *session, const arguments *args)
{
    if (!text_option(args, OPT_PROFILE))
        return NULL;
    moor_session_info *info;
    moor_error *error = moor_session_describe(session, NULL, &info);
    for (size_t i = 0; info && info->unsupported[i]; i++)
        print(stderr, YELLOW, "The agent cannot honour the profile's %s\n", info->unsupported[i]);
    moor_session_info_free(info);
    return error;
}
