/* Tools' versions, through the sandbox's own mise. */
#include "sandbox/environment.h"
#include "sandbox/secrets.h"

enum { MISE_MISSING = 127 };

static int run_for_mise(const mr_sandbox *sandbox, const char *const *argv, mr_bytes *output)
{
    moor_exec_result result;
    moor_exec_options options = {.env = MOOR_LIST("MISE_YES=1", "NO_COLOR=1")};
    MR_TRY(mr_sandbox_run(sandbox, argv, &options, &result));
    *output = (mr_bytes){result.out, result.out_size};
    if (result.exit_code == MISE_MISSING)
        return mr_fail(MOOR_UNSUPPORTED, "tools need mise in the sandbox, and %s has none",
                       sandbox->id);
    if (result.exit_code == 0)
        return 0;
    mr_mask *mask = mr_mask_new(NULL);
    MR_TRY(mr_mask_load(mask, sandbox));
    mr_bytes err = mr_mask_text(mask, (mr_bytes){result.err, result.err_size});
    result.err = err.data;
    result.err_size = err.size;
    return mr_expect_success(&result, mr_format("%s %s", argv[0], argv[1]));
}

static int name_tool(const char *name, const char *version, const char **out)
{
    if (!*name || *name == '-')
        return mr_fail(MOOR_INVALID, "name: must not be empty or start with a dash");
    *out = mr_format("%s@%s", name, version ? version : "latest");
    return 0;
}

int mr_sandbox_mise_install(const mr_sandbox *sandbox, const char *name,
                            const moor_mise_install_options *options)
{
    const char *tool = NULL;
    MR_TRY(name_tool(name, options->version, &tool));
    return run_for_mise(sandbox, MOOR_LIST("mise", "install", tool), &(mr_bytes){0});
}

/* The choice goes in mise's settings for the home, so the workspace does not change. */
int mr_sandbox_mise_use(const mr_sandbox *sandbox, const char *name,
                        const moor_mise_use_options *options)
{
    static const char print_shims[] =
        "printf %s \"${MISE_DATA_DIR:-${XDG_DATA_HOME:-$HOME/.local/share}/mise}/shims\"";
    const char *tool = NULL, *path;
    mr_bytes shims;
    MR_TRY(name_tool(name, options->version, &tool));
    MR_TRY(run_for_mise(sandbox, MOOR_LIST("mise", "use", "--global", tool), &(mr_bytes){0}));
    MR_TRY(run_for_mise(sandbox, MOOR_LIST("sh", "-c", print_shims), &shims));
    MR_TRY(mr_path_variable(sandbox, MOOR_LIST(mr_trim(shims)), &path));
    return mr_variables_save(&sandbox, MOOR_LIST(path));
}

int mr_sandbox_mise_list(const mr_sandbox *sandbox, moor_mise_tool_callback each, void *payload)
{
    mr_bytes output;
    const mr_json *tools;
    MR_TRY(run_for_mise(sandbox, MOOR_LIST("mise", "ls", "--installed", "--json"), &output));
    if (mr_json_parse(output, &tools))
        return mr_explain("what mise ls printed");
    MR_JSON_EACH (tool, tools) {
        MR_JSON_EACH (entry, tool) {
            moor_mise_tool version = {
                .name = tool->key.data,
                .version = mr_json_string(mr_json_get(entry, "version")),
                .path = mr_json_string(mr_json_get(entry, "install_path")),
                .active = mr_json_is(mr_json_get(entry, "active"), MR_JSON_TRUE),
            };
            MR_TRY(each(&version, payload));
        }
    }
    return 0;
}
