#include "provider/remote/folders.h"

#include "base/versioned_json.h"
#include "provider/remote/resident.h"
#include "provider/remote/round_trip.h"

typedef struct {
    const char *folder;
} folders_site;

static const mr_field folders_site_fields[] = {
    MR_FIELD(folders_site, folder, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type folders_site_type = MR_RECORD_TYPE(folders_site, folders_site_fields);

/* The sandbox's own folder, or for a box with no id the one that holds them all. */
static int find_root(const mr_box *box, const char **root)
{
    folders_site site = {0};
    MR_TRY(mr_peek_stored(&folders_site_type, box->site, &site));
    *root = box->id ? mr_format("%s/%s", site.folder, box->id) : site.folder;
    return 0;
}

int mr_folders_check(const char *folder)
{
    if (*folder != '/' && !mr_after(folder, "~/"))
        return mr_fail(MOOR_INVALID, "provider_options: folder must start with / or ~/");
    return 0;
}

int mr_folders_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    const moor_sandbox_spec *spec = order->spec;
    const char *name = box->provider->name;
    if (mr_length(spec->mounts))
        return mr_fail(MOOR_UNSUPPORTED, "mounts: %s cannot share this machine's files; use copy",
                       name);
    if (spec->network && spec->network != MOOR_NETWORK_HOST)
        return mr_fail(MOOR_UNSUPPORTED, "network: %s sandboxes always have their machine's", name);
    layout->network = MOOR_NETWORK_HOST;

    const char *root = NULL;
    MR_TRY(find_root(box, &root));
    MR_TRY(mr_remote_prepare(box, root, layout));
    mr_script mark = {"marking the sandbox", "echo \"$2\" >\"$1/owner\"",
                      MOOR_LIST(layout->state, order->owner)};
    return mr_remote_ask(box, &mark, NULL);
}

int mr_folders_destroy(const mr_box *box)
{
    MR_SCOPE;
    const char *root = NULL;
    MR_TRY(find_root(box, &root));
    mr_script clear = {"clearing the sandbox", mr_sh_remote_clear, MOOR_LIST(root, box->id)};
    int code = mr_remote_ask(box, &clear, NULL);
    mr_resident_close(box);
    return code;
}

int mr_folders_status(const mr_box *box, mr_box_state *state)
{
    MR_SCOPE;
    const char *root = NULL;
    MR_TRY(find_root(box, &root));
    mr_box machine = {box->provider, .site = box->site};
    mr_script look = {"looking for the sandbox", mr_sh_remote_look, MOOR_LIST(root)};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(&machine, &look, &reply));
    state->status = reply.size ? MOOR_SANDBOX_STATUS_GONE : MOOR_SANDBOX_STATUS_RUNNING;
    return 0;
}

int mr_folders_list(mr_provider *provider, const char *site, const char *owner,
                    mr_box_visitor visit, void *arg)
{
    MR_SCOPE;
    const mr_box machine = {provider, .site = site};
    const char *folder = NULL;
    MR_TRY(find_root(&machine, &folder));
    mr_script script = {"listing the sandboxes", mr_sh_remote_owned, MOOR_LIST(folder, owner)};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(&machine, &script, &reply));
    MR_EACH (const char, line, mr_items(mr_split(reply, '\n'))) {
        size_t id_size = strspn(line, "abcdefghijklmnopqrstuvwxyz0123456789");
        mr_box box = {provider, line, MR_NEW(moor_sandbox_layout), .site = site};
        if (id_size && !line[id_size])
            MR_TRY(visit(&box, arg));
    }
    return 0;
}
