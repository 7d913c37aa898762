#include "interface/provider.h"

int mr_report(const mr_progress *progress, const char *step, const char *message)
{
    if (!progress->callback)
        return 0;
    return progress->callback(&(moor_progress){.step = step, .message = message},
                              progress->payload);
}

int mr_check_provider_options(const mr_provider *provider, const char *const *options,
                              const char *const *known)
{
    MR_EACH (const char, entry, options) {
        const char *name = mr_map_name(entry);
        if (!mr_contains(known, name))
            return mr_fail(MOOR_INVALID,
                           "provider_options: %s has no option \"%.100s\" (it has %s)",
                           provider->name, name, mr_length(known) ? mr_join(known, ", ") : "none");
    }
    return 0;
}

bool mr_box_is_elsewhere(const mr_box *box)
{
    return box->provider->is_elsewhere && box->provider->is_elsewhere(box);
}

void mr_home_installs(const char *home, mr_list *folders, mr_list *variables)
{
    MR_EACH (const char, own, MOOR_LIST(".local/bin", ".cargo/bin", "go/bin"))
        mr_list_add(folders, mr_format("%s/%s", home, own));
    mr_list_add(variables, mr_format("npm_config_prefix=%s/.local", home));
}
