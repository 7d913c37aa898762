#include "image/image.h"

#include <fcntl.h>
#include <unistd.h>

#include "archive/tar.h"
#include "base/json.h"
#include "io/fd.h"
#include "layers/tree.h"

static int ignore_piece(void *self, mr_bytes piece)
{
    (void)self, (void)piece;
    return 0;
}

static int unpack_file(const char *path, const char *folder)
{
    MR_SCOPE;
    mr_tar_reader *reader;
    int fd = *mr_own_fd(open(path, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return mr_fail_errno("cannot open %s", path);
    MR_TRY(mr_tar_reader_new(mr_file_source(fd, INT64_MAX), &reader));
    return mr_tar_unpack(reader, folder, (mr_sink){ignore_piece});
}

static int read_json(const char *folder, const char *name, mr_bytes *text, const mr_json **out)
{
    MR_TRY(mr_tar_confine_name(&name));
    MR_TRY(mr_read_file(mr_format("%s/%s", folder, name), 4 << 20, text));
    return mr_json_parse(*text, out);
}

static int add_layer(const mr_layers *layers, const mr_image_order *order, const char *path)
{
    const char *draft;
    mr_tree *root;
    mr_list *entries;
    MR_TRY(mr_layer_begin(layers, &draft));
    MR_TRY(unpack_file(path, mr_format("%s/root", draft)));
    MR_TRY(mr_tree_open(draft, "root", &root));
    MR_TRY(mr_tree_list(root, &entries));
    mr_list_add(entries, &(mr_tree_entry){"."});
    MR_EACH (const mr_tree_entry, entry, mr_items(entries))
        if (fchownat(root->fd, entry->path, order->owner, order->group, AT_SYMLINK_NOFOLLOW) < 0)
            return mr_fail_errno("cannot hand over %s", entry->path);
    return mr_layer_end(layers, false);
}

int mr_image_provide(const mr_layers *layers, const mr_image_order *order, mr_image_config *out)
{
    const char *file = mr_after(order->reference, "docker-archive:");
    const char *folder = mr_format("%s/saved", layers->folder);
    const mr_json *images, *config;
    mr_bytes text;
    if (!file)
        return mr_fail(MOOR_UNSUPPORTED, "image: it must start with docker-archive:");
    MR_TRY(unpack_file(file, folder));
    MR_TRY(read_json(folder, "manifest.json", &text, &images));
    const mr_json *image = mr_json_first(images);
    MR_TRY(read_json(folder, mr_json_string(mr_json_get(image, "Config")), &text, &config));
    MR_JSON_EACH (layer, mr_json_get(image, "Layers")) {
        const char *name = mr_json_string(layer);
        MR_TRY(mr_tar_confine_name(&name));
        MR_TRY(add_layer(layers, order, mr_format("%s/%s", folder, name)));
    }
    mr_list *env = mr_list_new();
    MR_JSON_EACH (entry, mr_json_at(config, "config.Env"))
        mr_list_add(env, entry->text.data);
    *out = (mr_image_config){mr_format("sha256:%s", mr_sha256(text)), mr_items(env),
                             mr_json_string(mr_json_at(config, "config.WorkingDir")),
                             mr_json_string(mr_json_at(config, "config.User"))};
    MR_TRY(mr_remove_tree(folder));
    MR_TRY(mr_layers_end_image(layers));
    return order->has_overlays ? 0 : mr_layers_unfold(layers);
}
