/* The keeper with no isolation: only its folders and its variables are its own. */
#include "provider/native/native.h"

static int lay_out_local(const char *folder, const mr_box_order *order, moor_sandbox_layout *layout)
{
    const moor_sandbox_spec *spec = order->spec;
    if (mr_length(spec->mounts))
        return mr_fail(MOOR_UNSUPPORTED,
                       "mounts: local sandboxes see the host's files where they are");
    if (spec->network && spec->network != MOOR_NETWORK_HOST)
        return mr_fail(MOOR_UNSUPPORTED, "network: local sandboxes always have the host's");
    layout->workspace = mr_format("%s/workspace", folder);
    layout->home = mr_format("%s/home", folder);
    layout->state = mr_format("%s/state", folder);
    layout->network = MOOR_NETWORK_HOST;
    return 0;
}

static int launch_local(mr_keeper_plan *plan)
{
    const char *path = mr_getenv("PATH");
    mr_native_variables(mr_format("%s/home", plan->folder),
                        path ? path : "/usr/local/bin:/usr/bin:/bin", plan->env);
    mr_list_add(plan->env, mr_format("TMPDIR=%s/tmp", plan->folder));
    mr_list_add(plan->args, plan->folder);
    return 0;
}

const mr_isolation mr_no_isolation = {
    .name = "local",
    .lay_out = lay_out_local,
    .launch = launch_local,
    .leaves_strays = true,
};
