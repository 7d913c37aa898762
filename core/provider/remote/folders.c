#include "provider/remote/folders.h"

#include "provider/remote/round_trip.h"

/* FOLDER OWNER. It prints the id of each sandbox. */
static const char owned_script[] = MR_REMOTE_ROOT
    "cd \"$root\" 2>/dev/null || exit 0\n"
    "for id in *; do\n"
    "  read -r owner 2>/dev/null <\"$id/state/owner\" && [ \"$owner\" = \"$2\" ] &&\n"
    "    printf '%s\\n' \"$id\"\n"
    "done; true\n";

static const char *root_in(const char *folder, const mr_box *box)
{
    return mr_format("%s/%s", folder, box->id);
}

int mr_folders_check(const char *folder)
{
    if (*folder != '/' && !mr_after(folder, "~/"))
        return mr_fail(MOOR_INVALID, "provider_options: folder must start with / or ~/");
    return 0;
}

int mr_folders_create(const mr_box *box, const char *folder, const mr_box_order *order,
                      moor_sandbox_layout *layout)
{
    const moor_sandbox_spec *spec = order->spec;
    const char *name = box->provider->name;
    if (mr_length(spec->mounts))
        return mr_fail(MOOR_UNSUPPORTED, "mounts: %s cannot share this machine's files; use copy",
                       name);
    if (spec->network && spec->network != MOOR_NETWORK_HOST)
        return mr_fail(MOOR_UNSUPPORTED, "network: %s sandboxes always have their machine's", name);
    layout->network = MOOR_NETWORK_HOST;

    MR_TRY(mr_remote_prepare(box, root_in(folder, box), layout));
    mr_remote_script mark = {"echo \"$2\" >\"$1/owner\"", MOOR_LIST(layout->state, order->owner)};
    return mr_remote_ask(box, "marking the sandbox", &mark, NULL);
}

int mr_folders_destroy(const mr_box *box, const char *folder)
{
    return mr_remote_clear(box, root_in(folder, box));
}

int mr_folders_status(const mr_box *box, const char *folder, mr_box_state *state)
{
    MR_SCOPE;
    mr_box machine = {box->provider, .site = box->site};
    mr_remote_script look = {MR_REMOTE_ROOT "[ -d \"$root/state\" ] || printf gone",
                             MOOR_LIST(root_in(folder, box))};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(&machine, "looking for the sandbox", &look, &reply));
    state->status = reply.size ? MOOR_SANDBOX_STATUS_GONE : MOOR_SANDBOX_STATUS_RUNNING;
    return 0;
}

int mr_folders_list(const mr_box *machine, const char *folder, const char *owner,
                    mr_box_visitor visit, void *arg)
{
    MR_SCOPE;
    mr_remote_script script = {owned_script, MOOR_LIST(folder, owner)};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(machine, "listing the sandboxes", &script, &reply));
    MR_EACH (const char, line, mr_items(mr_split(reply, '\n'))) {
        size_t id_size = strspn(line, "abcdefghijklmnopqrstuvwxyz0123456789");
        mr_box box = {machine->provider, line, MR_NEW(moor_sandbox_layout), .site = machine->site};
        if (id_size && !line[id_size])
            MR_TRY(visit(&box, arg));
    }
    return 0;
}
