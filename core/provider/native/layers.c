#include "provider/native/layers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/fd.h"
#include "keeper/keeper.h"
#include "provider/native/keeper_start.h"

static const char *parent_folder(const char *path)
{
    return mr_memdup(path, (size_t)(strrchr(path, '/') - path));
}

mr_layers mr_native_layers_of(const char *folder, const char *tenant)
{
    return (mr_layers){parent_folder(parent_folder(folder)), folder, tenant};
}

static int remove_trial(void *folder)
{
    return mr_remove_tree(folder);
}

static void end_trial(void *folder)
{
    mr_failure failure = *mr_failed();
    mr_scoped(remove_trial, folder);
    *mr_failed() = failure;
}

/* No answer is stored, since hosts that share a home may be in different containers. */
static int try_overlay(const char *folder)
{
    MR_SCOPE;
    int image;
    char *trial = mr_format("%s/trial-%s", folder, mr_random_id());
    const char *upper = mr_format("%s/upper", trial), *work = mr_format("%s/work", trial);
    const char *lower = mr_format("%s/lower", trial);
    mr_defer(end_trial, trial);
    MR_EACH (const char, path, MOOR_LIST(upper, work, mr_format("%s/folder", lower)))
        MR_TRY(mr_make_folders(path));
    MR_TRY(mr_write_file(mr_format("%s/folder/file", lower), mr_text(""), 0600));
    MR_TRY(mr_keeper_open_image(&image));
    mr_child child = {
        {MOOR_LIST(MR_KEEPER_NAME, "try", "--overlay", upper, "--work", work, "--lower", lower)},
        .fds = (const int[]){image, image, image}, /* as far as MR_KEEPER_IMAGE_FD */
        .fd_count = 3};
    moor_exec_result result;
    MR_TRY(mr_keeper_run(child, false, &result));
    const char *reason = mr_trim((mr_bytes){result.err, result.err_size});
    const char *cause = mr_after(reason, MR_KEEPER_NAME ": ");
    return result.exit_code ? mr_fail(MOOR_UNSUPPORTED, "%s", cause ? cause : reason) : 0;
}

int mr_overlays_check(const char *folder)
{
    const char *setting = mr_getenv("MOORAGE_LAYERS");
    if (mr_equal(setting, "copy"))
        return mr_fail(MOOR_UNSUPPORTED, "$MOORAGE_LAYERS is copy");
    if (setting && !mr_equal(setting, "overlay"))
        return mr_fail(MOOR_INVALID, "$MOORAGE_LAYERS must be overlay or copy");
    int code = try_overlay(folder);
    if (code == MOOR_UNSUPPORTED && setting)
        return mr_fail(MOOR_INVALID, "$MOORAGE_LAYERS is overlay, but this machine %s",
                       mr_strdup(mr_failed()->message));
    return code;
}

int mr_native_fork(const char *folder, const char *source, const char *tenant)
{
    MR_SCOPE;
    mr_layers layers = mr_native_layers_of(folder, tenant);
    int code = mr_overlays_check(layers.folder);
    if (code && code != MOOR_UNSUPPORTED)
        return code;
    code = code ? mr_layers_copy_parts(&layers, source) : mr_layers_fork(&layers, source);
    /* Files that went meanwhile were passed over. */
    if (access(mr_format("%s/" MR_SPEC_FILE, source), F_OK) < 0)
        return mr_fail(MOOR_NOT_FOUND, "the sandbox was destroyed while it was being forked");
    return code;
}

/* What is kept lies over an image, so its name is good only with that one. */
static int name_over_image(const mr_layers *layers, const char *name, const char **out)
{
    mr_stack stack;
    MR_TRY(mr_layers_under(layers->folder, &stack));
    *out = mr_format("%s\n%s", name, stack.image ? stack.layers[stack.image - 1] : "");
    return 0;
}

static int take_layers(const mr_box *box, const char *tenant, const char *name, mr_bytes *note)
{
    mr_arena **caller_scope = mr_scope_here();
    mr_layers layers = mr_native_layers_of(box->layout->reference, tenant);
    MR_TRY(mr_overlays_check(layers.folder));
    MR_TRY(name_over_image(&layers, name, &name));
    MR_SCOPE;
    MR_TRY(mr_layers_lock(&layers, name));
    int code;
    {
        MR_WITHIN(caller_scope);
        code = mr_layers_take(&layers, name, note);
    }
    if (code == MOOR_NOT_FOUND)
        mr_arena_adopt(caller_scope, mr_scope_keep());
    return code ? code : mr_keeper_halt(&mr_bubblewrap_isolation, layers.folder);
}

static int keep_layers(const mr_box *box, const char *tenant, const char *name, mr_bytes note)
{
    MR_SCOPE;
    mr_layers layers = mr_native_layers_of(box->layout->reference, tenant);
    MR_TRY(name_over_image(&layers, name, &name));
    MR_TRY(mr_keeper_halt(&mr_bubblewrap_isolation, layers.folder));
    MR_TRY(mr_layers_seal(&layers));
    MR_TRY(mr_layers_keep(&layers, name, note, false));
    MR_TRY(mr_native_start(box));
    return mr_trash_empty(layers.home);
}

static int drop_layers(const mr_box *box)
{
    MR_SCOPE;
    mr_layers layers = mr_native_layers_of(box->layout->reference, NULL);
    MR_TRY(mr_keeper_halt(&mr_bubblewrap_isolation, layers.folder));
    return mr_layers_drop(&layers);
}

const mr_layer_methods mr_native_layers = {take_layers, keep_layers, .drop = drop_layers};

/* It has the owner of the sandbox's other folders. */
static int make_upper(const char *folder, const char *upper)
{
    struct stat like;
    if (mkdir(upper, 0700) < 0)
        return errno == EEXIST ? 0 : mr_fail_errno("cannot create the folder %s", upper);
    if (stat(mr_format("%s/state", folder), &like) < 0 ||
        lchown(upper, like.st_uid, like.st_gid) < 0)
        return mr_fail_errno("cannot hand over %s", upper);
    return 0;
}

int mr_overlays_plan(mr_keeper_plan *keeper)
{
    mr_stack stack;
    mr_layers layers = mr_native_layers_of(keeper->folder, NULL);
    MR_TRY(mr_layers_under(layers.folder, &stack));
    MR_EACH (const char, id, stack.layers)
        if (access(mr_layer_path(layers.home, id), F_OK) < 0)
            return mr_fail(MOOR_STORE, "the sandbox's files were in %s, which is gone",
                           mr_layer_path(layers.home, id));
    MR_EACH (const char, part, MR_LAYER_PARTS) {
        const mr_list *lowers = mr_stack_part(layers.home, &stack, part);
        const char *upper = mr_format("%s/%s", layers.folder, part);
        const char *work = mr_format("%s/work/%s", layers.folder, basename(part));
        if (!lowers->count)
            continue;
        MR_TRY(make_upper(layers.folder, upper));
        MR_TRY(mr_make_folders(work));
        keeper->overlays++;
        mr_list_extend(keeper->args, MOOR_LIST("--overlay", upper, "--work", work));
        MR_EACH (const char, lower, mr_items(lowers))
            mr_list_extend(keeper->args, MOOR_LIST("--lower", lower));
    }
    return 0;
}
