/* Images on this machine: a folder in OCI's layout, or a file that `docker save` wrote. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/table.h"
#include "image/manifest.h"
#include "image/reference.h"
#include "io/atomic_file.h"
#include "io/fd.h"
#include "io/pool.h"
#include "layers/tree.h"

enum { MEMBERS_MAX = 20000, MEMBER_NAME_MAX = 512, MEMBER_LINKS_MAX = 8 };
enum { HEADER_READ_SIZE = 4096 };

typedef struct {
    int64_t offset, size;
    const char *target; /* if it is a link to another */
} saved_member;

/* An archive is read where it lies. */
typedef struct {
    const char *path;
    int *fd;
    mr_table *members; /* NULL for a folder */
} image_files;

/* Both a path and the name after it may have colons, so the longest path that exists counts. */
static size_t image_path_size(const char *text)
{
    MR_SCOPE;
    char *path = mr_strdup(text);
    for (char *colon; access(path, F_OK) < 0 && (colon = strrchr(path, ':'));)
        *colon = '\0';
    return strlen(path);
}

/* It need not exist, since a sandbox may be resumed after its image has been deleted. */
const char *mr_image_file_absolute(const char *text)
{
    size_t size = image_path_size(text);
    const char *real = mr_real_path(mr_memdup(text, size)), *here = mr_real_path(".");
    if (real)
        return mr_format("%s%s", real, text + size);
    return *text == '/' || !size || !here ? text
                                          : mr_format("%s/%s", here, mr_after(text, "./") ?: text);
}

int mr_image_file_find(const char *text, mr_image_file *out)
{
    size_t size = image_path_size(text);
    const char *path = mr_memdup(text, size);
    struct stat status;
    *out = (mr_image_file){mr_real_path(path), text[size] ? text + size + 1 : NULL};
    if (!out->path || stat(out->path, &status) < 0)
        return mr_fail_errno("cannot open %s", path);
    if (S_ISDIR(status.st_mode) && stat(mr_format("%s/index.json", out->path), &status) < 0)
        return mr_fail_errno("%s is not an OCI folder: index.json", path);
    out->stamp = mr_file_stamp(&status);
    return mr_await_settling(mr_file_settles(&status));
}

/* With its dots resolved. It is only ever a key in the table. */
static const char *member_name(const char *path)
{
    mr_list *parts = mr_list_new();
    MR_EACH (const char, part, mr_items(mr_split(mr_text(path), '/')))
        if (mr_equal(part, "..") && parts->count)
            parts->items[--parts->count] = NULL;
        else if (*part && !mr_equal(part, "."))
            mr_list_add(parts, part);
    return mr_join(mr_items(parts), "/");
}

static void add_member(const image_files *files, struct archive_entry *header, int64_t offset)
{
    const char *name = archive_entry_pathname(header) ?: "";
    const char *target = archive_entry_hardlink(header), *link = archive_entry_symlink(header);
    if (strlen(name) + strlen(target ?: link ?: "") > MEMBER_NAME_MAX)
        return;
    if (!target && link)
        target = mr_format("%s/../%s", name, link);
    saved_member *member = MR_NEW(saved_member);
    *member = (saved_member){offset, MR_MAX(archive_entry_size(header), 0),
                             target ? member_name(target) : NULL};
    mr_table_set(files->members, member_name(name), member);
}

static void free_member_reader(void *archive)
{
    archive_read_free(archive);
}

/* It seeks from each header to the next. */
static int list_members(void *arg)
{
    const image_files *files = arg;
    struct archive *archive = archive_read_new();
    struct archive_entry *header;
    if (!archive)
        mr_out_of_memory();
    mr_defer(free_member_reader, archive);
    archive_read_support_format_tar(archive);
    lseek(*files->fd, 0, SEEK_SET);
    int status = archive_read_open_fd(archive, *files->fd, HEADER_READ_SIZE);
    for (int count = 0; status >= ARCHIVE_WARN; count++) {
        if ((status = archive_read_next_header(archive, &header)) == ARCHIVE_EOF)
            return 0;
        if (count == MEMBERS_MAX)
            return mr_fail(MOOR_LIMIT, "it has more than %d files, which no saved image has",
                           MEMBERS_MAX);
        if (status >= ARCHIVE_WARN)
            add_member(files, header, archive_filter_bytes(archive, 0));
    }
    return mr_fail(MOOR_INVALID, "it is not a whole tar file: %s",
                   archive_error_string(archive) ?: "it cannot be read");
}

static int open_regular_file(const char *path, mr_image_blob *blob)
{
    struct stat status;
    *blob->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*blob->fd < 0 || fstat(*blob->fd, &status) < 0)
        return mr_fail_errno("cannot open %s", path);
    blob->size = status.st_size;
    return S_ISREG(status.st_mode) ? 0 : mr_fail(MOOR_INVALID, "%s is not a regular file", path);
}

static int open_member(const image_files *files, const mr_descriptor *wanted, mr_image_blob *blob)
{
    const char *path =
        wanted->path ?: mr_format("blobs/sha256/%s", mr_after(wanted->digest, "sha256:"));
    blob->digest = wanted->digest;
    if (!files->members)
        return open_regular_file(mr_format("%s/%s", files->path, path), blob);
    const saved_member *member = mr_table_get(files->members, member_name(path));
    for (int links = 0; member && member->target && links < MEMBER_LINKS_MAX; links++)
        member = mr_table_get(files->members, member->target);
    if (!member || member->target)
        return mr_fail(MOOR_INVALID, "the file has no %.200s", path);
    blob->offset = member->offset;
    blob->size = member->size;
    *blob->fd = fcntl(*files->fd, F_DUPFD_CLOEXEC, 0);
    return *blob->fd < 0 ? mr_fail_errno("cannot read %s", files->path) : 0;
}

static int read_local_document(void *self, const char *kind, const mr_descriptor *document,
                               mr_bytes *out)
{
    (void)kind;
    mr_image_blob blob = {mr_own_fd(-1)};
    MR_TRY(open_member(self, document, &blob));
    return mr_image_blob_read(&blob, out);
}

static int fetch_local_layer(void *self, mr_image_layer *layer)
{
    return open_member(self, &layer->packed, &layer->blob);
}

static int read_local_json(image_files *files, const char *path, const mr_json **out)
{
    mr_bytes text;
    if (read_local_document(files, "", &(mr_descriptor){.path = path}, &text) ||
        mr_json_parse(text, out))
        return mr_explain("%s", path);
    return 0;
}

static int write_plain_piece(void *fd, mr_bytes piece)
{
    MR_TRY(mr_check_disk_room(*(int *)fd, (int64_t)piece.size));
    mr_sink file = mr_file_sink(*(int *)fd);
    return file.write(file.self, piece);
}

static int open_archive(image_files *files, const char *scratch)
{
    mr_image_blob whole = {files->fd = mr_own_fd(-1)};
    MR_TRY(open_regular_file(files->path, &whole));
    if (mr_image_blob_is_compressed(&whole)) {
        mr_atomic_file *plain;
        MR_TRY(mr_atomic_file_new(mr_format("%s/saved.tar", scratch), &plain));
        files->fd = plain->fd;
        MR_SCOPE;
        int64_t position;
        MR_TRY(mr_pour(mr_image_blob_source(&whole, NULL, &position),
                       (mr_sink){write_plain_piece, plain->fd}));
    }
    files->members = mr_table_new();
    return mr_offload(list_members, files);
}

/* `debian` is also `docker.io/library/debian:latest`. */
static bool is_same_name(const char *first, const char *second)
{
    MR_SCOPE;
    mr_reference a, b;
    return mr_equal(first, second) || (!mr_reference_parse(first, &a) &&
                                       !mr_reference_parse(second, &b) && mr_equal(a.name, b.name));
}

/* Of an entry of either kind of list. One that has no name goes by its place. */
static mr_list *names_of(const mr_json *entry, size_t place)
{
    mr_list *names = mr_list_new();
    const mr_json *notes = mr_json_get(entry, "annotations");
    MR_EACH (const char, key,
             MOOR_LIST("org.opencontainers.image.ref.name", "io.containerd.image.name"))
        mr_list_extend(names, MOOR_LIST(mr_json_string(mr_json_get(notes, key))));
    MR_JSON_EACH (tag, mr_json_get(entry, "RepoTags"))
        mr_list_extend(names, MOOR_LIST(mr_json_string(tag)));
    mr_list_add(names, mr_format("@%zu", place));
    return names;
}

static bool goes_by(const mr_list *names, const char *wanted)
{
    MR_EACH (const char, name, mr_items(names))
        if (is_same_name(name, wanted))
            return true;
    return false;
}

/* `*out` gets copies of the entries that are the image: several, if it is for several machines. */
static int choose_entries(const mr_json *entries, const char *wanted, mr_json *out)
{
    mr_list *choices = mr_list_new();
    mr_json **last = &out->first;
    const char *first = NULL;
    bool has_several = false;
    MR_JSON_EACH (entry, entries) {
        if (!mr_index_entry_is_image(entry))
            continue;
        const mr_list *names = names_of(entry, choices->count);
        bool is_variant = names->count == 1 && mr_json_get(entry, "platform");
        const char *image = is_variant ? "" : names->items[0];
        mr_list_add(choices, names->items[0]);
        has_several |= !mr_equal(image, first = first ?: image);
        if (wanted && !goes_by(names, wanted))
            continue;
        *last = (mr_json *)mr_memdup(entry, sizeof *entry);
        *(last = &(*last)->next) = NULL;
    }
    const char *all = mr_join(mr_items(choices), ", ");
    if (!out->first)
        return mr_fail(MOOR_NOT_FOUND, "it has no such image; it has %.600s", *all ? all : "none");
    if (has_several && !wanted)
        return mr_fail(MOOR_INVALID, "it has several images; add a colon and one of %.600s", all);
    return 0;
}

/* Docker 25 and later name each file by its digest. Earlier ones did so for the configuration. */
static mr_descriptor saved_file(const mr_json *name)
{
    const char *path = mr_json_string(name) ?: "", *leaf = basename(path);
    const char *digest = mr_format("sha256:%.*s", (int)strcspn(leaf, "."), leaf);
    bool is_so_named = mr_after(path, "blobs/") || strstr(leaf, ".json");
    return (mr_descriptor){is_so_named && mr_is_digest(digest) ? digest : NULL, .path = path};
}

static int read_saved_image(mr_image *image, const mr_json *entry)
{
    image->layers = mr_list_new();
    MR_JSON_EACH (name, mr_json_get(entry, "Layers")) {
        mr_image_layer *layer = MR_NEW(mr_image_layer);
        layer->packed = saved_file(name);
        mr_list_add(image->layers, layer);
    }
    mr_descriptor config = saved_file(mr_json_get(entry, "Config"));
    return mr_image_read_config(image, &config);
}

int mr_image_file_open(const mr_image_file *file, const char *scratch, mr_image *out)
{
    image_files *files = MR_NEW(image_files);
    const mr_json *list = NULL;
    mr_json chosen = {MR_JSON_ARRAY};
    files->path = file->path;
    *out = (mr_image){{read_local_document, fetch_local_layer, files}};
    if (access(mr_format("%s/index.json", file->path), F_OK) < 0)
        MR_TRY(open_archive(files, scratch));
    if (files->members && mr_table_get(files->members, "manifest.json")) {
        MR_TRY(read_local_json(files, "manifest.json", &list));
        MR_TRY(choose_entries(list, file->name, &chosen));
        return read_saved_image(out, chosen.first);
    }
    if (files->members && !mr_table_get(files->members, "index.json"))
        return mr_fail(
            MOOR_INVALID,
            "it has no manifest.json, so `docker save` did not write it; if it is a root file "
            "system, make an image of it with `podman import` or `docker import`, and save that");
    mr_descriptor manifest;
    mr_bytes text;
    MR_TRY(read_local_json(files, "index.json", &list));
    MR_TRY(choose_entries(mr_json_get(list, "manifests"), file->name, &chosen));
    MR_TRY(mr_index_choose(&chosen, &manifest));
    MR_TRY(read_local_document(files, "manifests", &manifest, &text));
    return mr_image_resolve(out, text);
}
