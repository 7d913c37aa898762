/* The provider checks on manifests and git. */
#include "api/checks/provider.h"

static int apply_to_trial(const mr_trial *trial, const moor_manifest *manifest)
{
    return mr_sandbox_apply(trial->loaded, &(moor_apply_options){.manifest = manifest});
}

int mr_check_manifest(void *trial)
{
    const moor_manifest_file *files[] = {
        &(moor_manifest_file){.path = "manifest/it's here", .content = "ok", .content_size = 2},
        NULL,
    };
    moor_manifest manifest = {
        .folders = MOOR_LIST("manifest/empty"),
        .files = files,
        .setup = MOOR_LIST("cd manifest; cp it* empty/made; ln -s empty link"),
    };
    MR_TRY(apply_to_trial(trial, &manifest));
    MR_TRY(mr_trial_expect(trial, "cat manifest/empty/made", "ok"));
    int code = apply_to_trial(trial, &(moor_manifest){.folders = MOOR_LIST("manifest/link/x")});
    MR_EXPECT(code == MOOR_INVALID, "a path through a link was not refused");
    return 0;
}

int mr_check_git(void *arg)
{
    const mr_trial *trial = arg;
    MR_TRY(mr_trial_expect(trial, "mkdir repository && : >'repository/odd name'", ""));
    MR_TRY(mr_trial_expect(trial, "! command -v git >/dev/null || git -C repository init -q", ""));
    moor_git_status status = {0};
    int code = mr_sandbox_git_status(trial->loaded, &(moor_git_status_options){.cwd = "repository"},
                                     &status);
    if (code == MOOR_UNSUPPORTED)
        return mr_trial_expect(trial, "command -v git || :", "");
    MR_TRY(code);
    MR_EXPECT(mr_length(status.files) == 1 && mr_equal(status.files[0]->path, "odd name"),
              "git's status does not list the one new file");
    return 0;
}
