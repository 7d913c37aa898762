#include "provider/polled.h"

#include "provider/polled_call.h"
#include "provider/polled_process.h"

static const char probe_script[] =
    "for folder; do\n"
    "  [ -d \"$folder\" ] || refuse unavailable \"the folder $folder does not exist\"\n"
    "done\n"
    "[ -r /proc/self/stat ] || refuse unavailable '/proc is not mounted'\n"
    "for tool in awk cat dd env grep mkdir mkfifo rm setsid sleep wc; do\n"
    "  command -v $tool >/dev/null || refuse unavailable \"$tool is not installed\"\n"
    "done\n";

static const char run_script[] = MR_POLLED_ENTER
    "eval \"$3\"\n"
    "exec \"$@\"\n";

/* The second setsid leads a group, so it forks. `&` would leave SIGINT ignored for good. */
static const char detach_script[] = MR_POLLED_ENTER
    "moor_setsid=$(command -v setsid)\n"
    "eval \"$3\"\n"
    "\"$moor_setsid\" \"$moor_setsid\" -- \"$@\" </dev/null >/dev/null 2>&1\n";

static int check_layout_folder(const char *field, const char *path)
{
    if (path && path[0] == '/')
        return 0;
    return mr_fail(MOOR_PLUGIN, "the layout's %s must be an absolute path, not \"%s\"", field,
                   path ? path : "");
}

static int check_layout(const mr_box *box, const moor_sandbox_spec *spec)
{
    MR_SCOPE;
    const moor_sandbox_layout *layout = box->layout;
    MR_TRY(check_layout_folder("workspace", layout->workspace));
    MR_TRY(check_layout_folder("home", layout->home));
    MR_TRY(check_layout_folder("state", layout->state));
    if (spec->network && layout->network && layout->network != spec->network)
        return mr_fail(MOOR_UNSUPPORTED, "the layout's network is not the one that was asked for");

    mr_polled_set_connected(box, true);
    mr_polled_script probe = {.text = probe_script,
                              .args = MOOR_LIST(layout->workspace, layout->home, layout->state)};
    return mr_polled_ask(box, "its first command", &probe, NULL);
}

static int polled_destroy(const mr_box *box)
{
    const moor_provider *methods = MR_OWNER(box->provider, mr_polled, provider)->methods;
    moor_sandbox_ref ref = mr_polled_ref(box);
    int code = methods->destroy(methods->self, &ref);
    if (code && code != MOOR_NOT_FOUND)
        return code;
    mr_polled_set_connected(box, false);
    return 0;
}

static int destroy_unusable(void *box)
{
    return polled_destroy(box);
}

static int polled_create(mr_provider *provider, const moor_sandbox_spec *spec,
                         moor_sandbox_layout *layout)
{
    const moor_provider *methods = MR_OWNER(provider, mr_polled, provider)->methods;
    MR_TRY(methods->create(methods->self, spec, layout));
    mr_box box = {provider, spec->id, layout};
    if (check_layout(&box, spec) == 0)
        return 0;
    /* Nobody else will learn its reference. */
    mr_clean_up(destroy_unusable, &box);
    return mr_explain("cannot use the sandbox that provider %s made", provider->name);
}

static int call_with_command(const mr_box *box, const char *text, const mr_command *command,
                             mr_bytes input, moor_exec_result *result)
{
    const char *line;
    MR_TRY(mr_polled_command(box, command, &line));
    mr_polled_script script = {text, MOOR_LIST(box->layout->state, command->cwd, line), input};
    return mr_polled_call(box, &script, result);
}

static int polled_run(const mr_box *box, const mr_command *command, mr_bytes input,
                      moor_exec_result *result)
{
    return call_with_command(box, run_script, command, input, result);
}

static int polled_spawn(const mr_box *box, const mr_command *command, mr_process **out)
{
    if (!command->detach)
        return mr_polled_process_start(box, command, out);
    *out = mr_polled_process_ended();
    MR_SCOPE;
    moor_exec_result result;
    MR_TRY(call_with_command(box, detach_script, command, (mr_bytes){0}, &result));
    return mr_expect_success(&result, "detaching the command");
}

mr_provider *mr_polled_provider(const char *name, const moor_provider *methods)
{
    mr_polled *polled = MR_NEW(mr_polled);
    polled->provider = (mr_provider){.name = mr_strdup(name),
                                     .create = polled_create,
                                     .destroy = polled_destroy,
                                     .spawn = polled_spawn,
                                     .run = polled_run};
    polled->methods = methods;
    polled->connections = mr_table_new();
    return &polled->provider;
}
