#include "interface/provider.h"

enum { OFFLINE_FILE_MIB = 32 };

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

bool mr_box_slept_through(const mr_box *box, int code)
{
    if (code != MOOR_UNAVAILABLE || !box->provider->pause)
        return false;
    mr_failure failure = *mr_failed();
    mr_box_state state = {0};
    box->provider->status(box, &state);
    mr_fail_as(&failure);
    return state.status == MOOR_SANDBOX_STATUS_PAUSED;
}

int mr_box_read_offline(const mr_box *box, const char *path, mr_bytes *out)
{
    mr_buf *text = mr_buf_new();
    mr_source source;
    MR_SCOPE;
    int code = box->provider->open_offline(box, path, &source);
    MR_TRY(code == MOOR_NOT_FOUND ? 0 : code);
    for (bool more = !code; more;) {
        mr_bytes piece = {0};
        MR_TRY(source.read(source.self, &piece));
        mr_buf_add(text, piece.data, piece.size);
        if (text->size > (size_t)OFFLINE_FILE_MIB << 20)
            return mr_fail(MOOR_LIMIT, "%s is larger than %d MiB", path, OFFLINE_FILE_MIB);
        more = piece.size > 0;
    }
    *out = mr_buf_bytes(text);
    return 0;
}

void mr_home_installs(const char *home, mr_list *folders, mr_list *variables)
{
    MR_EACH (const char, own, MOOR_LIST(".local/bin", ".cargo/bin", "go/bin"))
        mr_list_add(folders, mr_format("%s/%s", home, own));
    mr_list_add(variables, mr_format("npm_config_prefix=%s/.local", home));
}
