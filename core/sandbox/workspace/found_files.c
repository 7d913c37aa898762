#include "sandbox/workspace/found_files.h"

#include "sandbox/changes/baseline.h"
#include "sandbox/placement.h"

/* The variables and the mounts may decide which git is run, if any. */
static const char *name_of_baseline(const mr_sandbox *sandbox)
{
    const mr_sandbox_record *record = &sandbox->record;
    mr_buf *name = mr_buf_new();
    mr_buf_printf(name, "baseline\n%s\n%s\n%s", record->image, sandbox->box.layout->workspace,
                  mr_join(record->env, "\n"));
    MR_EACH (const moor_mount, mount, record->mounts)
        mr_buf_printf(name, "\n%s\n%s", mount->host, mount->path);
    return name->data;
}

int mr_workspace_adopt(const mr_sandbox *sandbox)
{
    MR_SCOPE;
    const mr_box *box = &sandbox->box;
    const mr_layer_methods *layers = box->provider->layers;
    mr_baseline baseline = mr_baseline_of(sandbox);
    if (!layers || !sandbox->record.image || mr_has_mount_at_workspace(sandbox))
        return mr_baseline_mark(&baseline, NULL);
    const char *name = name_of_baseline(sandbox), *tenant = sandbox->record.tenant;
    int code = layers->take(box, tenant, name, &(mr_bytes){0});
    if (!code)
        return box->provider->resume(box); /* or nothing would end it when its time is up */
    if (code != MOOR_NOT_FOUND && code != MOOR_UNSUPPORTED)
        return code;
    MR_TRY(mr_baseline_mark(&baseline, NULL));
    return code == MOOR_NOT_FOUND ? layers->keep(box, tenant, name, (mr_bytes){0}) : 0;
}
