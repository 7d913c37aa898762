#include "layers/stack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "io/atomic_file.h"
#include "io/fd.h"
#include "io/pool.h"
#include "io/stream.h"
#include "layers/tree.h"

enum { STACK_LINE_MAX = 64 << 10, NOTE_MAX = 1 << 30, LOCK_POLL_MS = 3, HASH_SIZE = 24 };

static const mr_field stack_fields[] = {
    MR_FIELD(mr_stack, layers, MR_STRING, MR_LIST, NULL),
    MR_FIELD(mr_stack, image, MR_INT, 0, NULL),
    MR_FIELD(mr_stack, boot, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_stack, origin, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_stack, source, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type stack_type = MR_RECORD_TYPE(mr_stack, stack_fields);

const char *mr_layer_path(const char *home, const char *id)
{
    return mr_format("%s/layers/%s", home, id);
}

mr_list *mr_stack_part(const char *home, const mr_stack *stack, const char *part)
{
    mr_list *paths = mr_list_new();
    for (size_t i = mr_length(stack->layers); i--;) {
        const char *path =
            mr_format("%s/%s", mr_layer_path(home, stack->layers[i]), basename(part));
        if (access(path, F_OK) == 0)
            mr_list_add(paths, path);
    }
    return paths;
}

static const char *own_stack_path(const mr_layers *layers)
{
    return mr_format("%s/" MR_STACK_FILE, layers->folder);
}

/* The file is a line of JSON, and then the note. */
int mr_stack_read(const char *path, bool with_note, mr_stack *out)
{
    *out = (mr_stack){0};
    struct stat file;
    int *fd = mr_own_fd(open(path, O_RDONLY | O_CLOEXEC));
    if (*fd < 0 || fstat(*fd, &file) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : mr_fail_errno("cannot read %s", path);
    size_t most = (size_t)MR_MIN(file.st_size, with_note ? NOTE_MAX : STACK_LINE_MAX);
    char *text = mr_alloc_raw(most + 1);
    ssize_t size = read(*fd, text, most);
    if (size < 0)
        return mr_fail_errno("cannot read %s", path);
    mr_close(fd);
    text[size] = '\0';
    char *end = memchr(text, '\n', (size_t)size);
    if (!end)
        return mr_fail(MOOR_STORE, "%s is damaged", path);
    *end++ = '\0';
    if (mr_decode_stored(&stack_type, text, out))
        return mr_explain("%s", path);
    out->note = (mr_bytes){end, with_note ? (size_t)(text + size - end) : 0};
    if (out->boot && !mr_equal(out->boot, mr_boot_id()))
        *out = (mr_stack){0};
    return 0;
}

int mr_layers_under(const char *folder, mr_stack *out)
{
    return mr_stack_read(mr_format("%s/" MR_STACK_FILE, folder), false, out);
}

bool mr_stack_is_orphan(const mr_stack *stack)
{
    return stack->source && access(stack->source, F_OK) < 0 && errno == ENOENT;
}

bool mr_stack_is_cached(const char *home, const mr_stack *stack)
{
    MR_SCOPE;
    mr_stack cached;
    if (!stack->origin ||
        mr_stack_read(mr_format("%s/layers/cache/%s", home, stack->origin), false, &cached) ||
        mr_stack_is_orphan(&cached))
        return false;
    return mr_length(mr_union(cached.layers, stack->layers)) == mr_length(cached.layers);
}

static int write_stack(const char *path, const mr_stack *stack, bool sync)
{
    MR_SCOPE;
    mr_atomic_file *file;
    MR_TRY(mr_atomic_file_new(path, &file));
    MR_TRY(mr_write(*file->fd, mr_text(mr_format("%s\n", mr_encode_stored(&stack_type, stack)))));
    if (stack->note.size)
        MR_TRY(mr_pour(mr_bytes_source(stack->note), mr_file_sink(*file->fd)));
    return mr_atomic_file_commit(file, sync);
}

/* Explicitly, because a process that the host forked may share the descriptor. */
static void unlock_bytes(void *fd)
{
    fcntl(*(int *)fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

/* Every lock is on one byte of the same file, so none leaves anything behind. */
static int lock_byte(const char *home, off_t place, short type)
{
    const char *path = mr_layer_path(home, "lock");
    MR_TRY(mr_make_folders(mr_layer_path(home, "cache")));
    int *fd = mr_own_fd(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (*fd < 0)
        return mr_fail_errno("cannot open %s", path);
    mr_defer(unlock_bytes, fd);
    while (fcntl(*fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = place, .l_len = 1})) {
        if (errno != EAGAIN)
            return mr_fail_errno("cannot lock %s", path);
        MR_TRY(mr_sleep(LOCK_POLL_MS));
    }
    return 0;
}

int mr_layers_lock_store(const char *home, bool alone)
{
    return lock_byte(home, 0, alone ? F_WRLCK : F_RDLCK);
}

static const char *subject_hash(const char *name)
{
    return mr_format("%.*s-", HASH_SIZE, mr_sha256((mr_bytes){name, strcspn(name, "\n")}));
}

static const char *name_hash(const mr_layers *layers, const char *name)
{
    return mr_sha256(mr_text(mr_json_format("[%s,%s]", layers->tenant, name)));
}

static const char *cached_stack_path(const mr_layers *layers, const char *name)
{
    return mr_format("%s/layers/cache/%s%s", layers->home, subject_hash(name),
                     name_hash(layers, name));
}

int mr_layers_lock(const mr_layers *layers, const char *name)
{
    off_t place = 1 + strtoll(mr_memdup(name_hash(layers, name), 15), NULL, 16);
    return lock_byte(layers->home, place, F_WRLCK);
}

typedef struct {
    const char *path;
    mr_stack *stack;
} stack_reading;

static int read_whole_stack(void *arg)
{
    const stack_reading *reading = arg;
    int code = mr_stack_read(reading->path, true, reading->stack);
    if (code == MOOR_STORE || code == MOOR_INVALID) /* as a power cut may leave it */
        *reading->stack = (mr_stack){0};
    else if (code)
        return code;
    return 0;
}

static int take_stack(const mr_layers *layers, const char *path, const char *origin, mr_stack *out)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    MR_TRY(mr_layers_lock_store(layers->home, false));
    MR_WITHIN(result_scope);
    MR_TRY(mr_offload(read_whole_stack, &(stack_reading){path, out}));
    MR_EACH (const char, id, out->layers) /* somebody may have cleared the cache by hand */
        if (access(mr_layer_path(layers->home, id), F_OK) < 0)
            *out = (mr_stack){0};
    if (!mr_length(out->layers))
        return 0;
    mr_stack own = {out->layers, out->image, .origin = origin};
    return write_stack(own_stack_path(layers), &own, false);
}

int mr_layers_take_file(const mr_layers *layers, const char *path, mr_stack *out)
{
    return take_stack(layers, path, NULL, out);
}

int mr_layers_take(const mr_layers *layers, const char *name, mr_bytes *note)
{
    mr_stack stack;
    const char *path = cached_stack_path(layers, name);
    MR_TRY(take_stack(layers, path, basename(path), &stack));
    if (!mr_length(stack.layers))
        return mr_fail(MOOR_NOT_FOUND, "the cache of layers has no such stack");
    utimensat(AT_FDCWD, path, NULL, 0); /* the cache drops what has gone unused for longest */
    *note = stack.note;
    return 0;
}

int mr_layers_drop(const mr_layers *layers)
{
    MR_SCOPE;
    mr_stack stack;
    mr_list *image = mr_list_new();
    MR_TRY(mr_layers_under(layers->folder, &stack));
    for (int64_t i = 0; i < stack.image; i++)
        mr_list_add(image, stack.layers[i]);
    return write_stack(own_stack_path(layers), &(mr_stack){mr_items(image), stack.image}, false);
}

static const char *draft_path(const mr_layers *layers)
{
    return mr_format("%s/draft", layers->folder);
}

static int make_draft(void *path)
{
    MR_TRY(mr_remove_tree(path));
    return mkdir(path, 0700) < 0 ? mr_fail_errno("cannot create the folder %s", (char *)path) : 0;
}

int mr_layer_begin(const mr_layers *layers, const char **folder)
{
    *folder = draft_path(layers);
    return mr_offload(make_draft, (void *)*folder);
}

static int note_draft_size(const mr_layers *layers)
{
    MR_SCOPE;
    mr_tree *draft;
    mr_list *entries;
    int64_t size = 0;
    MR_TRY(mr_tree_open(layers->folder, "draft", &draft));
    MR_TRY(mr_tree_list(draft, &entries));
    MR_EACH (const mr_tree_entry, entry, mr_items(entries)) {
        const struct stat *status = &entry->status;
        nlink_t names = S_ISDIR(status->st_mode) ? 1 : MR_MAX(status->st_nlink, 1);
        size += status->st_blocks * S_BLKSIZE / (int64_t)names;
    }
    return mr_write_file(mr_format("%s/size", draft->path), mr_text(mr_format("%" PRId64, size)),
                         0600);
}

int mr_layer_end(const mr_layers *layers, bool alone)
{
    MR_SCOPE;
    mr_stack stack = {0};
    const char *id = mr_random_id();
    MR_TRY(note_draft_size(layers));
    MR_TRY(mr_layers_lock_store(layers->home, false));
    if (!alone)
        MR_TRY(mr_layers_under(layers->folder, &stack));
    if (rename(draft_path(layers), mr_layer_path(layers->home, id)) < 0)
        return mr_fail_errno("cannot move %s among the layers", draft_path(layers));
    stack.layers = mr_concat(stack.layers, MOOR_LIST(id));
    return write_stack(own_stack_path(layers), &stack, false);
}

int mr_layers_end_image(const mr_layers *layers)
{
    MR_SCOPE;
    mr_stack stack;
    MR_TRY(mr_layers_under(layers->folder, &stack));
    stack.image = (int64_t)mr_length(stack.layers);
    return write_stack(own_stack_path(layers), &stack, false);
}

static int share_stack(const mr_layers *layers, const char *path, mr_stack like)
{
    MR_SCOPE;
    mr_stack stack;
    MR_TRY(mr_layers_lock_store(layers->home, false));
    MR_TRY(mr_layers_under(layers->folder, &stack));
    like.layers = stack.layers;
    like.image = stack.image;
    return write_stack(path, &like, !like.boot);
}

int mr_layers_keep_file(const mr_layers *layers, const char *path, mr_bytes note)
{
    return share_stack(layers, path, (mr_stack){.boot = mr_boot_id(), .note = note});
}

int mr_layers_keep_lowest(const mr_layers *layers, const char *name, size_t count, bool is_lasting)
{
    MR_SCOPE;
    mr_stack stack;
    mr_list *lowest = mr_list_new();
    MR_TRY(mr_layers_lock_store(layers->home, false));
    MR_TRY(mr_layers_under(layers->folder, &stack));
    MR_EACH (const char, id, stack.layers)
        if (lowest->count < count)
            mr_list_add(lowest, id);
    stack = (mr_stack){mr_items(lowest), .boot = is_lasting ? NULL : mr_boot_id()};
    return write_stack(cached_stack_path(layers, name), &stack, false);
}

static int sync_layers(void *folder)
{
    int fd = *mr_own_fd(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return fd < 0 || syncfs(fd) < 0 ? mr_fail_errno("cannot sync %s", (char *)folder) : 0;
}

int mr_layers_keep(const mr_layers *layers, const char *name, mr_bytes note, bool is_lasting)
{
    MR_SCOPE;
    if (is_lasting)
        MR_TRY(mr_offload(sync_layers, (void *)layers->folder));
    mr_stack like = {.boot = is_lasting ? NULL : mr_boot_id(), .note = note};
    const char *subject = mr_memdup(name, strcspn(name, "\n"));
    if (*subject == '/' && mr_utf8_valid(mr_text(subject)))
        like.source = subject;
    MR_TRY(share_stack(layers, cached_stack_path(layers, name), like));
    return mr_layers_collect(layers->home, NULL);
}

int mr_layers_forget(const char *home, const char *subject)
{
    MR_SCOPE;
    bool was_there = false;
    const char *prefix = subject_hash(subject);
    DIR *cache = mr_open_folder(AT_FDCWD, mr_layer_path(home, "cache"));
    for (const char *name; cache && (name = mr_next_name(cache));)
        if (mr_after(name, prefix))
            was_there |= unlinkat(dirfd(cache), name, 0) == 0;
    return was_there ? mr_layers_collect(home, NULL) : 0;
}
