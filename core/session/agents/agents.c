#include "session/agents/agents.h"

#include "session/agents/install.h"
#include "session/session.h"

typedef struct {
    const char *command, *terminal_command;
    const char *ask_mode, *allow_mode;
} agent_record;

static const mr_field agent_fields[] = {
    MR_FIELD(agent_record, command, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(agent_record, terminal_command, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(agent_record, ask_mode, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(agent_record, allow_mode, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type agent_record_type = MR_RECORD_TYPE(agent_record, agent_fields);
static const mr_record_kind agent_kind = {"agent", &agent_record_type};

typedef struct {
    moor_agent_info_callback each;
    void *payload;
} agent_listing;

static int list_registered(const moor_record *record, void *arg)
{
    const agent_listing *listing = arg;
    agent_record agent = {0};
    MR_TRY(mr_record_peek(&agent_kind, record, &agent));
    return listing->each(&(moor_agent_info){.name = record->id, .command = agent.command},
                         listing->payload);
}

int mr_client_agents(mr_client *client, moor_agent_info_callback each, void *payload)
{
    for (const mr_agent *agent = mr_agents; agent->name; agent++)
        MR_TRY(each(&(moor_agent_info){.name = agent->name,
                                       .version = agent->version,
                                       .installed = mr_agent_is_installed(client, agent)},
                    payload));
    agent_listing listing = {each, payload};
    return mr_store_each(client->store,
                         &(mr_store_scan){agent_kind.name, NULL, NULL, list_registered, &listing});
}

int mr_client_install_agent(mr_client *client, const char *name,
                            const moor_install_agent_options *options)
{
    mr_agent_build build = {0};
    MR_TRY(mr_agent_find(name, &build.agent));
    MR_TRY(mr_processor_find(NULL, &build.processor));
    return mr_agent_install(client, &build, &(mr_progress){options->on_progress, options->payload});
}

int mr_client_register_agent(mr_client *client, const char *name, const char *command,
                             const moor_agent_options *options)
{
    const mr_agent *catalogued;
    MR_TRY(mr_check_name(name, "name"));
    if (mr_agent_find(name, &catalogued) == 0)
        return mr_fail(MOOR_CONFLICT, "name: %s is an agent of the catalogue", name);
    if (!*command)
        return mr_fail(MOOR_INVALID, "command: is empty");
    if (!options->ask_mode != !options->allow_mode)
        return mr_fail(MOOR_INVALID, "give both ask_mode and allow_mode, or neither");

    agent_record agent = {command, options->terminal_command, options->ask_mode,
                          options->allow_mode};
    int code;
    do {
        moor_record old;
        MR_TRY(mr_store_get(client->store, agent_kind.name, name, &old));
        code = mr_record_save(client->store, &agent_kind, name, &agent, &old.version);
    } while (code == MOOR_CONFLICT);
    return code;
}

int mr_agent_resolve(mr_client *client, const char *name, const mr_agent **out)
{
    agent_record record = {0};
    int64_t version;
    if (mr_agent_find(name, out) == 0)
        return 0;
    MR_TRY(mr_record_load(client->store, &agent_kind, name, &record, &version));
    if (!version)
        return mr_agent_find(name, out);

    mr_agent *agent = MR_NEW(mr_agent);
    *agent = (mr_agent){.name = name,
                        .launch = record.command,
                        .ask_mode = record.ask_mode,
                        .allow_mode = record.allow_mode};
    if (record.terminal_command)
        agent->launch = mr_format(MR_IF_TERMINAL "exec sh -c %s\n%s",
                                  mr_shell_quote(record.terminal_command), record.command);
    *out = agent;
    return 0;
}
