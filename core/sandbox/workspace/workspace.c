#include "sandbox/workspace/workspace.h"

#include "base/clock.h"
#include "sandbox/changes/baseline.h"
#include "sandbox/environment.h"
#include "sandbox/files/files.h"
#include "sandbox/git/git.h"
#include "sandbox/workspace/manifest.h"

typedef int (*workspace_work)(const mr_workspace *workspace, const void *item);

/* A repository or an earlier step may have brought a link that leads out of the workspace. */
static int refuse_links(const mr_workspace *workspace, const char *path)
{
    mr_script script = {"looking for links", mr_sh_workspace_find_link,
                        MOOR_LIST(mr_sandbox_path(workspace->sandbox, NULL), path)};
    mr_bytes link;
    MR_TRY(mr_sandbox_script(workspace->sandbox, &script, &link));
    if (link.size)
        return mr_fail(MOOR_INVALID, "%.200s is a link, which a manifest does not follow",
                       link.data);
    return 0;
}

static int clone_repository(const mr_workspace *workspace, const void *item)
{
    const moor_manifest_repository *repository = item;
    const char *secret = repository->token_secret;
    moor_git_clone_options options = {
        .cwd = repository->path,
        .ref = repository->ref,
        .depth = repository->depth,
        .subpath = repository->subpath,
        .token = secret ? mr_map_get(workspace->secrets, secret) : NULL,
        .username = repository->username,
    };
    MR_TRY(refuse_links(workspace, repository->path));
    return mr_sandbox_git_clone(workspace->sandbox, repository->url, &options);
}

static int upload_source(const mr_workspace *workspace, const void *item)
{
    const moor_manifest_upload *upload = item;
    MR_TRY(refuse_links(workspace, upload->path));
    return mr_files_upload(workspace->sandbox, upload->source, upload->path,
                           &(moor_upload_options){0}, &(moor_transfer){0});
}

static int make_listed_folder(const mr_workspace *workspace, const void *path)
{
    MR_TRY(refuse_links(workspace, path));
    return mr_files_mkdir(workspace->sandbox, path, 0);
}

static int write_listed_file(const mr_workspace *workspace, const void *item)
{
    const moor_manifest_file *file = item;
    MR_TRY(refuse_links(workspace, file->path));
    return mr_files_write(workspace->sandbox, file->path,
                          (mr_bytes){file->content, file->content_size},
                          file->executable ? 0755 : 0644);
}

static int run_setup(const mr_workspace *workspace, const void *command)
{
    /* The command may hold a secret, and may explain its failure on either stream. */
    const char *script = mr_format("exec </dev/null >&2\n%s", (const char *)command);
    moor_exec_options options = {.input = script, .input_size = strlen(script)};
    moor_exec_result result;
    MR_TRY(mr_sandbox_run(workspace->sandbox, MOOR_LIST("sh", "-c", "eval \"$(cat)\""), &options,
                          &result));
    mr_bytes err = mr_mask_text(workspace->mask, (mr_bytes){result.err, result.err_size});
    result.err = err.data;
    result.err_size = err.size;
    return mr_expect_success(&result, "the setup command");
}

typedef struct {
    const char *name, *verb;
    workspace_work work;
} workspace_step;

static const workspace_step copy_step = {"copy", "Copying", mr_copy_in},
                            clone_step = {"clone", "Cloning", clone_repository},
                            upload_step = {"upload", "Uploading", upload_source},
                            folder_step = {"folder", "Making", make_listed_folder},
                            file_step = {"file", "Writing", write_listed_file},
                            setup_step = {"setup", "Running", run_setup};

static int take_step(const mr_workspace *workspace, const workspace_step *step, const char *subject,
                     const void *item)
{
    MR_SCOPE;
    const mr_progress *progress = &workspace->progress;
    const char *shown = mr_utf8_repair(mr_mask_text(workspace->mask, mr_text(subject))).data;
    const char *message = mr_format("%s %s", step->verb, shown);
    MR_TRY(mr_report(progress, step->name, message));
    int64_t began = mr_now();
    if (step->work(workspace, item))
        return mr_explain("%s `%.200s`", step->name, shown);
    moor_progress end = {.step = step->name,
                         .message = message,
                         .finished = true,
                         .duration = (double)(mr_now() - began) / 1000};
    return progress->callback ? progress->callback(&end, progress->payload) : 0;
}

/* The paths that the manifest's files come in at. */
static mr_list *arrivals(const mr_workspace *workspace)
{
    mr_list *paths = mr_list_new();
    MR_EACH (const moor_manifest_repository, repository, workspace->manifest->repositories)
        mr_list_add(paths, repository->path);
    MR_EACH (const moor_manifest_upload, upload, workspace->manifest->uploads)
        mr_list_add(paths, upload->path);
    MR_EACH (const moor_manifest_file, file, workspace->manifest->files)
        mr_list_add(paths, file->path);
    return paths;
}

static bool has_setup(const mr_workspace *workspace)
{
    return mr_length(workspace->manifest->setup) || mr_length(workspace->setup);
}

bool mr_workspace_has_steps(const mr_workspace *workspace)
{
    return workspace->copy || arrivals(workspace)->count ||
           mr_length(workspace->manifest->folders) || has_setup(workspace);
}

int mr_workspace_copy(const mr_workspace *workspace)
{
    return take_step(workspace, &copy_step, workspace->copy, workspace->copy);
}

static int bring_files(const mr_workspace *workspace)
{
    const moor_manifest *manifest = workspace->manifest;
    MR_EACH (const moor_manifest_repository, repository, manifest->repositories)
        MR_TRY(take_step(workspace, &clone_step, repository->url, repository));
    MR_EACH (const moor_manifest_upload, upload, manifest->uploads)
        MR_TRY(take_step(workspace, &upload_step, upload->source, upload));
    MR_EACH (const char, path, manifest->folders)
        MR_TRY(take_step(workspace, &folder_step, path, path));
    MR_EACH (const moor_manifest_file, file, manifest->files)
        MR_TRY(take_step(workspace, &file_step, file->path, file));
    return 0;
}

int mr_workspace_fill(const mr_workspace *workspace)
{
    mr_baseline baseline = mr_baseline_of(workspace->sandbox);
    MR_TRY(bring_files(workspace));
    MR_TRY(mr_venvs_place(workspace->toolchains, workspace->sandbox));
    mr_list *paths = arrivals(workspace);
    if (paths->count)
        MR_TRY(mr_baseline_mark(&baseline, mr_items(paths)));
    if (!has_setup(workspace))
        return 0;
    const char *before;
    MR_TRY(mr_baseline_begin_setup(&baseline, &before));
    MR_EACH (const char, command, workspace->manifest->setup)
        MR_TRY(take_step(workspace, &setup_step, command, command));
    MR_EACH (const char, command, workspace->setup)
        MR_TRY(take_step(workspace, &setup_step, command, command));
    return mr_baseline_end_setup(&baseline, before);
}

int mr_sandbox_apply(const mr_sandbox *sandbox, const moor_apply_options *options)
{
    if (!options->manifest && !options->manifest_file)
        return mr_fail(MOOR_INVALID, "give manifest or manifest_file");
    const moor_manifest *manifest;
    MR_TRY(mr_check_variables(options->secrets, "secrets"));
    MR_TRY(mr_manifest_resolve(options->manifest, options->manifest_file, &manifest));
    MR_TRY(mr_manifest_check_needs(manifest, options->secrets));
    const char *unused = mr_manifest_other_secrets(manifest, options->secrets)[0];
    if (unused)
        return mr_fail(MOOR_INVALID, "secrets: no repository names %s", mr_map_name(unused));

    mr_mask *mask = mr_mask_new(options->secrets);
    MR_TRY(mr_mask_load(mask, sandbox));
    if (mr_length(manifest->env))
        MR_TRY(mr_variables_save(&sandbox, manifest->env));
    mr_workspace workspace = {.sandbox = sandbox,
                              .progress = {options->on_progress, options->payload},
                              .manifest = manifest,
                              .secrets = options->secrets,
                              .mask = mask};
    MR_SCOPE;
    MR_TRY(mr_baseline_lock(sandbox));
    return mr_workspace_fill(&workspace) ? mr_mask_failure(mask) : 0;
}
