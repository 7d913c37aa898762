/*
 * Making layers of a sandbox's own files, and files of its layers.
 *
 * The files that lie over a running sandbox's stack cannot become a layer where they are, so its
 * first fork copies them. The stack that results is kept in its folder, with a note of each entry's
 * stamp. The next fork starts from that, and adds a thin layer with whatever differs.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/table.h"
#include "io/fd.h"
#include "layers/stack.h"
#include "layers/tree.h"

/* Each layer slows a look-up that misses, so this many above the image's become one with them. */
enum { FORK_LAYERS_MAX = 48 };

/* In a note, an entry is a mark, a stamp, a space, its path in a layer, and a NUL. */
enum { NOTED_FILE = 'f', NOTED_FOLDER = 'd', NOTED_OPAQUE = 'o' };

/* One part of the source, as it is now. */
typedef struct {
    const char *name; /* in a layer */
    mr_tree *tree;
    mr_list *entries;
    mr_list *changes; /* those that the new layer needs, and its whiteouts */
} forked_part;

/* Makes the folder of a part, which belongs to the owner of the folder `like`. */
static int make_part(const char *parent, const char *name, int like, mr_tree **out)
{
    struct stat model;
    const char *path = mr_format("%s/%s", parent, name);
    if (fstat(like, &model) < 0 || (mkdir(path, S_IRWXU) < 0 && errno != EEXIST) ||
        chmod(path, (model.st_mode & ACCESSPERMS) | S_IRWXU) < 0 ||
        (geteuid() == 0 && lchown(path, model.st_uid, model.st_gid) < 0))
        return mr_fail_errno("cannot create the folder %s", path);
    return mr_tree_open(parent, name, out);
}

/* `*out` is NULL if it has no such part. */
static int open_part(const char *parent, const char *name, mr_tree **out)
{
    *out = NULL;
    int code = mr_tree_open(parent, name, out);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static int apply_stack(const mr_layers *layers, const char *folder, bool is_layer)
{
    mr_stack stack;
    MR_TRY(mr_layers_under(layers->folder, &stack));
    MR_EACH (const char, id, stack.layers)
        MR_EACH (const char, part, MR_LAYER_PARTS) {
            MR_SCOPE;
            mr_tree *from, *to = NULL;
            MR_TRY(open_part(mr_layer_path(layers->home, id), basename(part), &from));
            if (!from)
                continue;
            MR_TRY(make_part(folder, is_layer ? basename(part) : part, from->fd, &to));
            MR_TRY(mr_tree_apply(from, to));
        }
    return 0;
}

int mr_layers_unfold(const mr_layers *layers)
{
    MR_SCOPE;
    const char *path = mr_format("%s/" MR_STACK_FILE, layers->folder);
    MR_TRY(apply_stack(layers, layers->folder, false));
    return unlink(path) < 0 && errno != ENOENT ? mr_fail_errno("cannot delete %s", path) : 0;
}

int mr_layers_copy_parts(const mr_layers *layers, const char *source)
{
    MR_SCOPE;
    MR_TRY(mr_layers_take_file(layers, mr_format("%s/" MR_STACK_FILE, source), &(mr_stack){0}));
    MR_TRY(mr_layers_unfold(layers));
    MR_TRY(mr_layers_lock(layers, source)); /* or one fork could lock what another is reading */
    MR_EACH (const char, part, MR_LAYER_PARTS) {
        MR_SCOPE;
        mr_tree *from, *to = NULL;
        MR_TRY(open_part(source, part, &from));
        if (!from)
            continue;
        from->is_live = true;
        MR_TRY(make_part(layers->folder, part, from->fd, &to));
        MR_TRY(mr_tree_apply(from, to));
    }
    return 0;
}

int mr_layers_seal(const mr_layers *layers)
{
    MR_SCOPE;
    const char *draft;
    MR_TRY(mr_layer_begin(layers, &draft));
    MR_EACH (const char, part, MR_LAYER_PARTS) {
        mr_tree *own;
        MR_TRY(open_part(layers->folder, part, &own));
        if (!own || mr_is_empty_folder(own->fd))
            continue;
        if (rename(own->path, mr_format("%s/%s", draft, basename(part))) < 0)
            return mr_fail_errno("cannot make a layer of %s", own->path);
        MR_TRY(make_part(layers->folder, part, own->fd, &own));
    }
    return mr_layer_end(layers, false);
}

static char noted_kind(const mr_tree_entry *entry)
{
    if (!S_ISDIR(entry->status.st_mode))
        return NOTED_FILE;
    return entry->is_opaque ? NOTED_OPAQUE : NOTED_FOLDER;
}

static const char *noted_entry(const forked_part *part, const mr_tree_entry *entry)
{
    return mr_format("%c%s %s/%s", noted_kind(entry),
                     entry->is_unsure ? "" : mr_file_stamp(&entry->status), part->name,
                     entry->path);
}

static const char *noted_path(const char *noted)
{
    return strchr(noted, ' ') + 1;
}

/* The usual case, which needs no table: a folder that has not changed is listed in the same order.
 */
static bool is_all_as_noted(const mr_list *parts, mr_bytes note)
{
    size_t at = 0;
    MR_EACH (const forked_part, part, mr_items(parts))
        MR_EACH (const mr_tree_entry, entry, mr_items(part->entries)) {
            MR_SCOPE;
            if (at >= note.size || note.data[at] != noted_kind(entry))
                return false;
            const char *rest = note.data + at + 1;
            MR_EACH (const char, word,
                     MOOR_LIST(mr_file_stamp(&entry->status), " ", part->name, "/"))
                rest = rest ? mr_after(rest, word) : NULL;
            if (!mr_equal(rest, entry->path))
                return false;
            at += strlen(note.data + at) + 1;
        }
    return at == note.size;
}

static const char *folder_above(const char *path)
{
    size_t size = (size_t)(basename(path) - path);
    return mr_memdup(path, size ? size - 1 : 0);
}

typedef struct {
    forked_part *part;
    mr_table *folders; /* the part's, by path */
    mr_table *added;   /* the paths of those that are among its changes */
    mr_table *renewed; /* of those that hide the last fork's, so that all they hold is new */
} change_search;

/* Each comes after the folders that lead to it. */
static void add_change(const change_search *search, const mr_tree_entry *entry)
{
    mr_list *way = mr_list_new();
    for (; entry && !mr_table_get(search->added, entry->path);
         entry = mr_table_get(search->folders, folder_above(entry->path))) {
        mr_table_set(search->added, entry->path, search->added);
        mr_list_add(way, entry);
    }
    while (way->count)
        mr_list_add(search->part->changes, way->items[--way->count]);
}

/* Takes out of `before` the entries that the part still has. */
static void find_new_entries(const change_search *search, mr_table *before)
{
    MR_EACH (mr_tree_entry, entry, mr_items(search->part->entries)) {
        const char *now = noted_entry(search->part, entry);
        const char *then = mr_table_get(before, noted_path(now));
        bool is_renewed = mr_table_get(search->renewed, folder_above(entry->path));
        mr_table_remove(before, noted_path(now));
        if (S_ISDIR(entry->status.st_mode)) {
            mr_tree_entry *folder = (void *)mr_memdup(entry, sizeof *entry);
            folder->is_opaque &= is_renewed || !then || *then != NOTED_OPAQUE;
            mr_table_set(search->folders, folder->path, folder);
            if (is_renewed || folder->is_opaque)
                mr_table_set(search->renewed, folder->path, folder);
            entry = folder;
        }
        if (is_renewed || !mr_equal(now, then))
            add_change(search, entry);
    }
}

static void find_changes(forked_part *part, const mr_list *noted, mr_table *before)
{
    change_search search = {part, mr_table_new(), mr_table_new(), mr_table_new()};
    part->changes = mr_list_new();
    find_new_entries(&search, before);
    const char *prefix = mr_format("%s/", part->name);
    MR_EACH (const char, then, mr_items(noted)) {
        const char *path = mr_after(noted_path(then), prefix);
        if (!path || !mr_table_get(before, noted_path(then)))
            continue;
        const char *above = folder_above(path);
        if ((*above && !mr_table_get(search.folders, above)) || mr_table_get(search.renewed, above))
            continue;
        mr_tree_entry *whiteout = MR_NEW(mr_tree_entry);
        *whiteout = (mr_tree_entry){path, {.st_mode = S_IFCHR}};
        add_change(&search, whiteout);
    }
}

/* A file must not be read while a second change to it could still get the same stamp. */
static int list_parts(const mr_layers *layers, const char *source, mr_list *parts)
{
    mr_stack under;
    int64_t settled = 0;
    MR_TRY(mr_layers_under(source, &under));
    MR_EACH (const char, path, MR_LAYER_PARTS) {
        forked_part *part = MR_NEW(forked_part);
        *part = (forked_part){basename(path), .entries = mr_list_new()};
        mr_list_add(parts, part);
        MR_TRY(open_part(source, path, &part->tree));
        if (!part->tree)
            continue;
        part->tree->is_layer = mr_stack_part(layers->home, &under, path)->count;
        part->tree->is_live = true;
        MR_TRY(mr_tree_list(part->tree, &part->entries));
        MR_EACH (const mr_tree_entry, entry, mr_items(part->entries))
            settled = MR_MAX(settled, mr_file_settles(&entry->status));
    }
    return mr_await_settling(settled);
}

static int add_thin_layer(const mr_layers *layers, const mr_list *parts)
{
    const char *draft;
    MR_TRY(mr_layer_begin(layers, &draft));
    MR_EACH (const forked_part, part, mr_items(parts)) {
        mr_tree *to = NULL;
        if (!part->changes->count)
            continue;
        if (!part->tree)
            return mr_fail(MOOR_CONFLICT, "the sandbox's %s has been removed", part->name);
        MR_TRY(make_part(draft, part->name, part->tree->fd, &to));
        MR_TRY(mr_tree_copy(part->tree, part->changes, to));
    }
    return mr_layer_end(layers, false);
}

static int flatten_if_deep(const mr_layers *layers)
{
    mr_stack stack;
    const char *draft;
    MR_TRY(mr_layers_under(layers->folder, &stack));
    if ((int64_t)mr_length(stack.layers) - stack.image < FORK_LAYERS_MAX)
        return 0;
    MR_TRY(mr_layer_begin(layers, &draft));
    MR_TRY(apply_stack(layers, draft, true));
    MR_TRY(mr_layer_end(layers, true));
    return mr_layers_collect(layers->home, stack.layers);
}

int mr_layers_fork(const mr_layers *layers, const char *source)
{
    MR_SCOPE;
    const char *forked = mr_format("%s/" MR_FORKED_FILE, source);
    mr_stack last;
    mr_list *parts = mr_list_new();
    MR_TRY(mr_layers_lock(layers, source));
    MR_TRY(mr_layers_take_file(layers, forked, &last));
    if (!mr_length(last.layers))
        MR_TRY(mr_layers_take_file(layers, mr_format("%s/" MR_STACK_FILE, source), &last));
    MR_TRY(list_parts(layers, source, parts));
    if (is_all_as_noted(parts, last.note))
        return 0;

    mr_list *noted = mr_split(last.note, '\0');
    mr_table *before = mr_table_new();
    MR_EACH (char, entry, mr_items(noted))
        mr_table_set(before, noted_path(entry), entry);
    size_t changes = 0;
    MR_EACH (forked_part, part, mr_items(parts)) {
        find_changes(part, noted, before);
        changes += part->changes->count;
    }
    if (!changes)
        return 0;
    MR_TRY(add_thin_layer(layers, parts));
    MR_TRY(flatten_if_deep(layers));

    mr_buf *note = mr_buf_new();
    MR_EACH (const forked_part, part, mr_items(parts))
        MR_EACH (const mr_tree_entry, entry, mr_items(part->entries)) {
            MR_SCOPE;
            mr_buf_printf(note, "%s%c", noted_entry(part, entry), 0);
        }
    return mr_layers_keep_file(layers, forked, mr_buf_bytes(note));
}
