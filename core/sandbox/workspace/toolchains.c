#include "sandbox/workspace/toolchains.h"

#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "sandbox/environment.h"
#include "sandbox/origin.h"
#include "sandbox/placement.h"

/* Where a manager keeps its caches or logins beside its tools, only a part is shared. */
static const struct toolchain_manager {
    const char *variable; /* names its folder */
    const char *usual;    /* its folder otherwise, from the user's home */
    const char *part;     /* what to share, or NULL for the whole, and the variable too */
    const char *programs; /* its folders for PATH, between colons */
} toolchain_managers[] = {
    {"NVM_DIR", ".nvm", NULL, ""},
    {"FNM_DIR", ".local/share/fnm", NULL, "aliases/default/bin"},
    {"VOLTA_HOME", ".volta", NULL, "bin"},
    {"NODENV_ROOT", ".nodenv", NULL, "shims:bin"},
    {"BUN_INSTALL", ".bun", "bin", "bin"},
    {"DENO_INSTALL", ".deno", "bin", "bin"},
    {"PYENV_ROOT", ".pyenv", NULL, "shims:bin"},
    {"RBENV_ROOT", ".rbenv", NULL, "shims:bin"},
    {"RUSTUP_HOME", ".rustup", NULL, ""},
    {"CARGO_HOME", ".cargo", "bin", "bin"},
    {"GOPATH", "go", "bin", "bin"},
    {"MISE_DATA_DIR", ".local/share/mise", "installs", ""},
    {"ASDF_DATA_DIR", ".asdf", NULL, "shims:bin"},
    {"SDKMAN_DIR", ".sdkman", "candidates", "candidates/java/current/bin"},
};

/* Each selects a version. */
static const char *const version_variables[] = {
    "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN", NULL,
};

void mr_toolchains_share(mr_toolchains *toolchains, const char *host, const char *path)
{
    if (!mr_real_path(host) || mr_is_mounted(mr_items(toolchains->mounts), path))
        return;
    moor_mount *mount = MR_NEW(moor_mount);
    *mount = (moor_mount){sizeof *mount, .host = host, .path = path};
    mr_list_add(toolchains->mounts, mount);
}

static void offer_programs(mr_toolchains *toolchains, const char *folder)
{
    const char *path = mr_real_path(folder);
    if (mr_is_mounted(mr_items(toolchains->mounts), path))
        mr_list_add(toolchains->programs, path);
}

static int share_manager(mr_toolchains *toolchains, const struct toolchain_manager *manager,
                         const char *home, mr_list *usual_programs)
{
    const char *named = mr_getenv(manager->variable);
    const char *spelt = named ? named : mr_format("%s/%s", home, manager->usual);
    const char *root = mr_real_path(spelt);
    if (!root)
        return 0;
    if (!manager->part && mr_path_within(home, root))
        return mr_fail(MOOR_INVALID, "toolchains: %s is %s, which would share your whole home",
                       manager->variable, root);
    const char *part = manager->part ? mr_format("/%s", manager->part) : "";
    const char *shared = mr_format("%s%s", root, part);
    mr_toolchains_share(toolchains, shared, shared);
    if (*spelt == '/' && !strstr(spelt, "/.."))
        mr_toolchains_share(toolchains, shared,
                            mr_format("%s%s", spelt, part)); /* shims use this spelling */
    if (!manager->part)
        mr_list_add(toolchains->variables, mr_format("%s=%s", manager->variable, root));
    MR_EACH (const char, folder, mr_items(mr_split(mr_text(manager->programs), ':')))
        mr_list_add(usual_programs, mr_format("%s/%s", root, folder));
    return 0;
}

static void share_go(mr_toolchains *toolchains, mr_list *usual_programs)
{
    const char *program = mr_real_path(mr_which("go"));
    const char *folder =
        program ? mr_memdup(program, (size_t)(strrchr(program, '/') - program)) : "";
    const char *root = mr_real_path(mr_format("%s/..", folder));
    if (!program || access(mr_format("%s/pkg/tool", root), F_OK) < 0)
        return;
    mr_toolchains_share(toolchains, root, root);
    mr_list_add(usual_programs, folder);
}

/* Its settings may hold secrets, so they stay behind and it is asked what they select. */
static int share_mise(mr_toolchains *toolchains, const char *home, mr_list *usual_programs)
{
    const char *program = mr_real_path(mr_which("mise"));
    if (!program)
        return 0;
    mr_toolchains_share(toolchains, program, "/opt/moorage/mise/mise");
    mr_list_add(toolchains->programs, "/opt/moorage/mise");
    moor_exec_result result;
    moor_exec_options options = {.cwd = home, .env = MOOR_LIST("MISE_OFFLINE=1")};
    MR_TRY(mr_child_run(MOOR_LIST(program, "bin-paths"), &options, &result));
    MR_TRY(mr_expect_success(&result, "toolchains: mise bin-paths"));
    mr_list_extend(usual_programs,
                   mr_items(mr_split((mr_bytes){result.out, result.out_size}, '\n')));
    return 0;
}

static int share_managers(mr_toolchains *toolchains)
{
    const char *home = mr_real_path(mr_getenv("HOME"));
    if (!home)
        return mr_fail(MOOR_INVALID, "toolchains: HOME does not name a folder");

    /* The user's PATH comes first, since it says which versions they have selected. */
    mr_list *folders = mr_split(mr_text(mr_getenv("PATH")), ':');
    for (size_t i = 0; i < MR_COUNT(toolchain_managers); i++)
        MR_TRY(share_manager(toolchains, &toolchain_managers[i], home, folders));
    share_go(toolchains, folders);
    MR_TRY(share_mise(toolchains, home, folders));
    MR_EACH (const char, folder, mr_items(folders))
        offer_programs(toolchains, folder);

    /* asdf looks for this in every folder above the one that it runs in. */
    if (mr_map_get(mr_items(toolchains->variables), "ASDF_DATA_DIR"))
        mr_toolchains_share(toolchains, mr_format("%s/.tool-versions", home), "/.tool-versions");
    MR_EACH (const char, name, version_variables)
        if (mr_getenv(name))
            mr_list_add(toolchains->variables, mr_format("%s=%s", name, mr_getenv(name)));
    if (mr_is_mounted(mr_items(toolchains->mounts), mr_getenv("JAVA_HOME")))
        mr_list_add(toolchains->variables, mr_format("JAVA_HOME=%s", mr_getenv("JAVA_HOME")));
    return 0;
}

int mr_toolchains_find(const mr_provider *provider, const moor_sandbox_options *options,
                       mr_toolchains **out)
{
    mr_toolchains *toolchains = MR_NEW(mr_toolchains);
    *toolchains = (mr_toolchains){mr_list_new(), mr_list_new(), mr_list_new(), mr_list_new(),
                                  mr_real_path(options->copy)};
    if (options->toolchains)
        MR_TRY(share_managers(toolchains));
    if (provider->links_folder && !options->image)
        MR_TRY(mr_venvs_find(toolchains, options));
    *out = options->toolchains || toolchains->venvs->count ? toolchains : NULL;
    return 0;
}

int mr_toolchains_enable(const mr_toolchains *toolchains, mr_sandbox *sandbox)
{
    mr_list *folders = mr_list_new(), *defaults = mr_list_new();
    mr_list_extend(defaults, mr_items(toolchains->variables));
    MR_EACH (const mr_venv, venv, mr_items(toolchains->venvs)) {
        mr_list_add(folders, mr_format("%s/bin", mr_venv_path(venv, sandbox)));
        mr_list_add(defaults, mr_format("%s=%s", venv->variable, mr_venv_path(venv, sandbox)));
    }
    /* What the sandbox installs for itself comes before the host's. */
    mr_home_installs(sandbox->box.layout->home, folders, defaults);
    mr_list_extend(folders, mr_items(toolchains->programs));

    const char *path;
    MR_TRY(mr_path_variable(sandbox, mr_items(folders), &path));
    sandbox->record.env = mr_variables_merge(
        mr_variables_merge(mr_items(defaults), sandbox->record.env), MOOR_LIST(path));
    return 0;
}

static int enable_toolchains(mr_sandbox *sandbox, const void *toolchains)
{
    return mr_toolchains_enable(toolchains, sandbox);
}

int mr_toolchains_include(const mr_sandbox *sandbox, const char *folder, const char *const *include)
{
    mr_toolchains *toolchains;
    if (mr_map_get(sandbox->record.env, "VIRTUAL_ENV"))
        return 0;
    MR_TRY(mr_toolchains_find(
        sandbox->box.provider,
        &(moor_sandbox_options){.copy = folder, .include = include, .image = sandbox->record.image},
        &toolchains));
    if (!toolchains)
        return 0;
    MR_EACH (const moor_mount, mount, mr_items(toolchains->mounts))
        if (!mr_is_mounted(sandbox->record.mounts, mount->path))
            return mr_fail(MOOR_CONFLICT,
                           "include: the environment needs the Python in %s, and only a new "
                           "sandbox can be given that. "
                           "Take the work so far with `moorage apply`, then `moorage rm` the "
                           "session and run this again",
                           mount->path);
    MR_TRY(mr_venvs_place(toolchains, sandbox));
    MR_TRY(mr_origin_renew_agents(sandbox));
    return mr_sandbox_amend(sandbox->client, sandbox->id, enable_toolchains, toolchains);
}
