/*
 * An environment names the host's paths everywhere: in its scripts' first lines, and for a project
 * that is installed as editable. Nothing is rewritten. One outside the copied folder is mounted at
 * its own path, and the provider makes the folder's path lead to the workspace.
 */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/glob.h"
#include "io/fd.h"
#include "sandbox/workspace/toolchains.h"

enum { LONGEST_LINK_CHAIN = 16, LARGEST_VENV_SETTINGS = 64 << 10 };

/* A Python may share its folder with anything, as in ~/.local or after `python -m venv .`. */
static const char *const python_parts[] = {
    "bin", "lib", "lib64", "include", "share", "pyvenv.cfg", ".gitignore", NULL,
};

/* Conda's packages go anywhere in theirs. These, and the hidden files, may hold logins. */
static const char *const private_conda_parts[] = {
    "conda-meta", "condarc", "condarc.d", "envs", "etc", "pip.conf", "pkgs", NULL,
};

static const char *folder_above(const char *path)
{
    return mr_memdup(path, (size_t)(strrchr(path, '/') - path));
}

static bool prefix_has(const char *prefix, const char *name)
{
    return access(mr_format("%s/%s", prefix, name), F_OK) == 0;
}

/* The sandbox has these already. */
static bool is_of_the_system(const char *path)
{
    return !*path || mr_path_within(path, "/usr") || mr_path_within(path, "/etc") ||
           mr_equal(path, "/bin");
}

static const char *const *parts_to_share(const mr_toolchains *toolchains, const char *prefix)
{
    bool has_project = toolchains->folder && mr_path_within(toolchains->folder, prefix);
    if (has_project || !prefix_has(prefix, "conda-meta"))
        return python_parts;
    mr_list *parts = mr_list_new();
    DIR *top = mr_open_folder(AT_FDCWD, prefix);
    for (const char *name; top && (name = mr_next_name(top));)
        if (mr_equal(name, ".gitignore") ||
            (*name != '.' && !mr_contains(private_conda_parts, name)))
            mr_list_add(parts, mr_strdup(name));
    return mr_items(parts);
}

static void share_prefix(mr_toolchains *toolchains, const char *prefix, const char *at)
{
    const char *real = mr_real_path(prefix);
    if (!real || is_of_the_system(at))
        return;
    MR_EACH (const char, name, parts_to_share(toolchains, real)) {
        const char *part = mr_real_path(mr_format("%s/%s", real, name));
        /* ~/.local/share has every program's data, and Moorage's own. */
        bool is_data = mr_equal(name, "share") && mr_equal(strrchr(real, '/'), "/.local");
        if (part && mr_path_within(part, real) && !is_data)
            mr_toolchains_share(toolchains, part, mr_format("%s/%s", at, name));
    }
}

static bool is_python_prefix(const char *prefix)
{
    MR_SCOPE;
    DIR *lib = mr_open_folder(AT_FDCWD, mr_format("%s/lib/.", prefix));
    for (const char *name; lib && (name = mr_next_name(lib));)
        if (mr_after(name, "py") && prefix_has(prefix, mr_format("lib/%s/os.py", name)))
            return true;
    return false;
}

/* An environment may have come with a repository, so it brings in nothing but a Python. */
static bool share_python(mr_toolchains *toolchains, const char *programs)
{
    if (*programs != '/' || strstr(programs, "/..") || !is_python_prefix(folder_above(programs)))
        return false;
    share_prefix(toolchains, folder_above(programs), folder_above(programs));
    return true;
}

static const char *base_programs(const char *venv)
{
    mr_bytes text;
    if (mr_read_file(mr_format("%s/pyvenv.cfg", venv), LARGEST_VENV_SETTINGS, &text))
        return "";
    MR_EACH (const char, line, mr_items(mr_split(text, '\n')))
        if (mr_after(line, "home = "))
            return mr_trim(mr_text(mr_after(line, "home = ")));
    return "";
}

/* Every link on the way to the interpreter has to be there too, as uv's in ~/.local/bin. */
static void share_base(mr_toolchains *toolchains, const char *venv)
{
    share_python(toolchains, base_programs(venv));
    const char *link = mr_format("%s/bin/python", venv), *real = mr_real_path(link);
    if (!real || mr_path_within(real, venv) || !share_python(toolchains, folder_above(real)))
        return;
    for (int hops = 0; hops < LONGEST_LINK_CHAIN; hops++) {
        char *target = mr_alloc(PATH_MAX);
        if (readlink(link, target, PATH_MAX - 1) < 0 || strstr(target, "../"))
            return;
        link = *target == '/' ? target : mr_format("%s/%s", folder_above(link), target);
        const char *programs = folder_above(link);
        if (*target == '/' && !is_of_the_system(programs) && !share_python(toolchains, programs) &&
            mr_equal(strrchr(programs, '/'), "/bin") && !mr_path_within(programs, venv))
            mr_toolchains_share(toolchains, programs, programs);
    }
}

static mr_venv *add_venv(mr_toolchains *toolchains, const char *variable, const char *path)
{
    mr_venv *venv = MR_NEW(mr_venv);
    *venv = (mr_venv){variable, path};
    if (toolchains->folder && mr_path_within(path, toolchains->folder))
        venv->in_folder = path + strlen(toolchains->folder);
    mr_list_add(toolchains->venvs, venv);
    share_base(toolchains, path);
    return venv;
}

static int add_active_venv(mr_toolchains *toolchains, const char *variable, const char *sign)
{
    const char *spelt = mr_getenv(variable), *path = mr_real_path(spelt);
    const char *home = mr_real_path(mr_getenv("HOME"));
    if (!path || !prefix_has(path, sign))
        return 0;
    if (home && mr_path_within(home, path))
        return mr_fail(MOOR_INVALID, "toolchains: %s is %s, which holds your whole home", variable,
                       path);
    mr_venv *venv = add_venv(toolchains, variable, path);
    if (venv->in_folder)
        venv->mounted = mr_format("/opt/moorage/venv-%zu", toolchains->venvs->count);
    share_prefix(toolchains, path, venv->in_folder ? venv->mounted : path);
    if (!venv->in_folder && *spelt == '/' && !strstr(spelt, "/.."))
        share_prefix(toolchains, path, spelt); /* its scripts may use this spelling */
    return 0;
}

/* The active one if it is included, or else one at the top of the folder. */
static int add_included_venv(mr_toolchains *toolchains, const char *const *include)
{
    mr_globs globs;
    MR_TRY(mr_globs_parse(include, &globs));
    mr_list *paths = mr_list_new();
    mr_list_extend(paths, MOOR_LIST(mr_real_path(mr_getenv("VIRTUAL_ENV"))));
    DIR *top = mr_open_folder(AT_FDCWD, toolchains->folder);
    for (const char *name; top && (name = mr_next_name(top));)
        mr_list_add(paths, mr_format("%s/%s", toolchains->folder, name));
    MR_EACH (const char, path, mr_items(paths)) {
        const char *below = mr_after(path, mr_format("%s/", toolchains->folder));
        if (below && prefix_has(path, "pyvenv.cfg") && mr_equal(path, mr_real_path(path)) &&
            mr_globs_match(&globs, mr_format("%s/pyvenv.cfg", below))) {
            add_venv(toolchains, "VIRTUAL_ENV", path);
            break;
        }
    }
    return 0;
}

int mr_venvs_find(mr_toolchains *toolchains, const moor_sandbox_options *options)
{
    if (options->toolchains)
        MR_TRY(add_active_venv(toolchains, "VIRTUAL_ENV", "pyvenv.cfg"));
    if (!toolchains->venvs->count && toolchains->folder && mr_length(options->include))
        MR_TRY(add_included_venv(toolchains, options->include));
    return options->toolchains ? add_active_venv(toolchains, "CONDA_PREFIX", "conda-meta") : 0;
}

const char *mr_venv_path(const mr_venv *venv, const mr_sandbox *sandbox)
{
    if (!venv->in_folder)
        return venv->path;
    return mr_format("%s%s", sandbox->box.layout->workspace, venv->in_folder);
}

int mr_venvs_place(const mr_toolchains *toolchains, const mr_sandbox *sandbox)
{
    MR_EACH (const mr_venv, venv, toolchains ? mr_items(toolchains->venvs) : NULL) {
        if (!venv->in_folder)
            continue;
        mr_script check = {"looking for the folder", "[ \"$1\" -ef \"$2\" ] || echo missing",
                           MOOR_LIST(toolchains->folder, sandbox->box.layout->workspace)};
        mr_bytes missing;
        MR_TRY(mr_sandbox_script(sandbox, &check, &missing));
        if (missing.size)
            return mr_fail(MOOR_INVALID,
                           "the environment %s needs the workspace at the path of its folder, "
                           "which is taken here; give --workspace %s",
                           venv->path, mr_shell_quote(toolchains->folder));
        mr_script place = {"placing the virtual environment", mr_sh_workspace_venv,
                           MOOR_LIST(venv->mounted, mr_venv_path(venv, sandbox))};
        if (venv->mounted)
            MR_TRY(mr_sandbox_script(sandbox, &place, NULL));
    }
    return 0;
}
