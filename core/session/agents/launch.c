/* What a catalogued agent needs before it starts in a sandbox. */
#include "session/agents/install.h"
#include "session/agents/send.h"

enum { SANDBOX_FACTS_MAX = 64 << 10, LOADER_MESSAGE_MAX = 300 };

/* Where a user may put the host's agents, in an image or a mount, so that none has to be sent. */
#define MOUNTED_AGENTS "/opt/moorage/agents"

typedef struct {
    const mr_sandbox *sandbox;
    const char *const *env; /* the user's variables, which may say where programs are */
    mr_progress progress;
    mr_agent_build build;
    const char *const *facts;   /* see guest/sh/agents/find.sh */
    const char *node, *program; /* the result, as paths in the sandbox; `node` may stay NULL */
} agent_setup;

static const char *agent_package(const mr_agent *agent)
{
    return mr_format("%s@%s", agent->package, agent->version);
}

static const char *npm_target(const agent_setup *setup)
{
    const mr_agent *agent = setup->build.agent;
    return mr_sandbox_state(setup->sandbox, mr_format("agents/%s-%s", agent->name, agent->version));
}

static bool agent_runs_on_node(const mr_agent *agent)
{
    return mr_after(agent->program, ".bin/");
}

static bool sandbox_has(const agent_setup *setup, const char *name, const char *value)
{
    return mr_contains(setup->facts, mr_format("%s=%s", name, value));
}

static int run_for_agent(const agent_setup *setup, const mr_script *script, const char **output)
{
    moor_exec_result result;
    MR_TRY(mr_sandbox_run(setup->sandbox, mr_script_argv(script),
                          &(moor_exec_options){.env = setup->env}, &result));
    mr_bytes text = mr_utf8_repair((mr_bytes){result.out, result.out_size});
    *output = mr_trim(mr_utf8_prefix(text, SANDBOX_FACTS_MAX));
    return mr_script_outcome(script->what, &result);
}

static int learn_sandbox_facts(agent_setup *setup)
{
    const mr_agent *agent = setup->build.agent;
    const char *output, *arm_program = agent->arm_program ? agent->arm_program : agent->program;
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST(agent->program, arm_program, npm_target(setup),
                                   mr_agents_sent_folder(setup->sandbox), MOUNTED_AGENTS));
    for (const mr_processor *processor = mr_processors; processor->name; processor++)
        mr_list_add(args, processor->loader);
    MR_TRY(run_for_agent(setup, &(mr_script){agent->name, mr_sh_agents_find, mr_items(args)},
                         &output));
    setup->facts = mr_items(mr_split(mr_text(output), '\n'));
    return 0;
}

/* One of the host's folders, as the sandbox has it or will have it. */
static const char *folder_inside(const agent_setup *setup, const char *folder)
{
    const char *shared = setup->sandbox->box.provider->agents_folder;
    const char *mounted = mr_format(MOUNTED_AGENTS "/%s", folder);
    if (sandbox_has(setup, "folder", mounted))
        return mounted;
    return mr_format("%s/%s", shared ? shared : mr_agents_sent_folder(setup->sandbox), folder);
}

static bool sandbox_has_folder(const agent_setup *setup, const char *folder)
{
    return sandbox_has(setup, "folder", folder_inside(setup, folder));
}

static int send_unless_shared(const agent_setup *setup, const char *folder, const char *part)
{
    const mr_sandbox *sandbox = setup->sandbox;
    return sandbox->box.provider->agents_folder
               ? 0
               : mr_agents_send(sandbox, folder, part, &setup->progress);
}

static int bring_agent(agent_setup *setup)
{
    const char *folder = mr_agent_folder(&setup->build);
    const char *program = mr_format("node_modules/%s", mr_agent_program(&setup->build));
    setup->program = mr_format("%s/%s", folder_inside(setup, folder), program);
    if (sandbox_has_folder(setup, folder))
        return 0;
    MR_TRY(mr_agent_install(setup->sandbox->client, &setup->build, &setup->progress));
    return send_unless_shared(setup, folder,
                              agent_runs_on_node(setup->build.agent) ? "node_modules" : program);
}

/* Only running it shows all that it lacks. `*complaint` is the loader's, or NULL if it runs. */
static int try_node(agent_setup *setup, const char *folder, const char **complaint)
{
    moor_exec_result result;
    setup->node = mr_format("%s/bin/node", folder_inside(setup, folder));
    MR_TRY(mr_sandbox_run(setup->sandbox, MOOR_LIST(setup->node, "--version"),
                          &(moor_exec_options){.env = setup->env}, &result));
    char *said = mr_trim(mr_utf8_repair((mr_bytes){result.err, result.err_size}));
    mr_bytes line = mr_utf8_prefix((mr_bytes){said, strcspn(said, "\n")}, LOADER_MESSAGE_MAX);
    *complaint = result.exit_code ? mr_trim(line) : NULL;
    return 0;
}

static int try_hosts_libraries(agent_setup *setup, const char **complaint)
{
    const mr_processor *host;
    if (mr_processor_find(NULL, &host) || host != setup->build.processor)
        return 0;
    const char *folder = mr_node_libraries_folder(host);
    if (!sandbox_has_folder(setup, folder) &&
        (mr_node_libraries_install(setup->sandbox->client, host, &setup->progress) ||
         send_unless_shared(setup, folder, ".")))
        return mr_explain("the image has no libstdc++, and the host's could not be brought");
    MR_TRY(try_node(setup, folder, complaint));
    if (*complaint)
        *complaint = mr_format("it has no libstdc++ for Node, and the host's does not help (%s)",
                               *complaint);
    return 0;
}

static int try_pinned_node(agent_setup *setup, const char **complaint)
{
    const char *folder = mr_node_folder(setup->build.processor);
    if (!sandbox_has_folder(setup, folder)) {
        MR_TRY(mr_node_install(setup->sandbox->client, setup->build.processor, &setup->progress));
        MR_TRY(send_unless_shared(setup, folder, "bin"));
    }
    MR_TRY(try_node(setup, folder, complaint));
    bool lacks_libraries =
        *complaint && (strstr(*complaint, "libstdc++") || strstr(*complaint, "libgcc_s"));
    return lacks_libraries && !mr_map_get(setup->facts, "node")
               ? try_hosts_libraries(setup, complaint)
               : 0;
}

static int refuse_sandbox(const mr_agent *agent, const char *needs, const char *reason)
{
    return mr_fail(
        MOOR_UNSUPPORTED,
        "%s cannot run in this sandbox: %s. It needs an image with %s, or with %s on its "
        "PATH (`npm install -g %s`)",
        agent->name, reason, needs, strrchr(agent->program, '/') + 1, agent_package(agent));
}

/* Ours if it runs there, since the sandbox's own is the project's to change. */
static int choose_node(agent_setup *setup)
{
    const mr_agent *agent = setup->build.agent;
    bool has_musl = sandbox_has(setup, "libc", "musl");
    const char *complaint = has_musl ? "its C library is musl" : "it has no glibc";
    bool has_glibc = sandbox_has(setup, "loader", setup->build.processor->loader);
    if (!agent_runs_on_node(agent))
        return has_glibc ? 0 : refuse_sandbox(agent, "glibc", complaint);
    if (has_glibc)
        MR_TRY(try_pinned_node(setup, &complaint));
    if (!complaint)
        return 0;
    setup->build.is_musl = has_musl;
    if ((setup->node = mr_map_get(setup->facts, "node")))
        return 0;
    return refuse_sandbox(
        agent, "glibc " MR_NODE_GLIBC " or later and libstdc++, or with Node 20 or later",
        complaint);
}

static int find_sandbox_processor(agent_setup *setup)
{
    const char *machine = mr_map_get(setup->facts, "machine");
    return mr_processor_find(machine ? machine : "", &setup->build.processor);
}

static int bring_with_node(agent_setup *setup)
{
    MR_TRY(find_sandbox_processor(setup));
    MR_TRY(choose_node(setup));
    return bring_agent(setup);
}

static int install_inside(agent_setup *setup)
{
    const mr_agent *agent = setup->build.agent;
    const char *package = agent_package(agent);
    if (find_sandbox_processor(setup))
        setup->build.processor = mr_processors; /* npm will say if it lacks a build */
    mr_script script = {"npm", mr_sh_agents_install_inside,
                        MOOR_LIST(package, mr_agent_program(&setup->build), npm_target(setup))};
    setup->node = NULL;
    MR_TRY(mr_report(&setup->progress, "install",
                     mr_format("Installing %s (%s) in the sandbox", agent->name, package)));
    if (run_for_agent(setup, &script, &setup->program))
        return mr_explain(
            "cannot install %s in the sandbox: let it reach npm's registry, or put "
            "`npm install -g %s` in its image",
            agent->name, package);
    return 0;
}

/* The sandbox may reach a registry that the host does not. */
static int bring_or_install_inside(agent_setup *setup)
{
    int code = bring_with_node(setup);
    if (!code || !mr_map_get(setup->facts, "npm") || mr_task_check())
        return code;
    const char *reason = mr_strdup(mr_failed()->message);
    return install_inside(setup) ? mr_explain("%s; and", reason) : 0;
}

static int set_up_in_image(agent_setup *setup)
{
    const mr_provider *provider = setup->sandbox->box.provider;
    MR_TRY(learn_sandbox_facts(setup));
    if ((setup->program = mr_map_get(setup->facts, "program")))
        return 0;
    if (provider->agents_folder || provider->has_streams)
        return bring_or_install_inside(setup);
    /* Hundreds of megabytes are too much for a service that is polled. */
    if (mr_map_get(setup->facts, "npm"))
        return install_inside(setup);
    return refuse_sandbox(setup->build.agent, "Node 20 or later and npm",
                          mr_format("%s sandboxes install it themselves", provider->name));
}

/* The Node that installed it runs there too, even if that was the host's, as in version 0.1. */
static int set_up_on_hosts_system(agent_setup *setup)
{
    MR_TRY(mr_processor_find(NULL, &setup->build.processor));
    setup->node = mr_format("%s/bin/node", folder_inside(setup, mr_agent_folder(&setup->build)));
    return bring_agent(setup);
}

int mr_agent_prepare(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                     const moor_session_options *options, mr_launch *out)
{
    MR_TRY(mr_agent_reach_model(sandbox, agent, session, options, out));
    agent_setup setup = {sandbox, out->env, {options->on_progress, options->payload}, {agent}};
    bool has_hosts_system = sandbox->box.provider->agents_folder && !sandbox->record.image;
    MR_TRY(has_hosts_system ? set_up_on_hosts_system(&setup) : set_up_in_image(&setup));
    out->command =
        mr_format("moor_node=%s program=%s\n%s", mr_shell_quote(setup.node ? setup.node : ""),
                  mr_shell_quote(setup.program), agent->launch);
    return 0;
}
