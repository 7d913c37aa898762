/* A folder as a tar archive in memory. Each archive is written afresh from checked entries. */
#include <limits.h>

#include "base/table.h"
#include "io/task.h"
#include "sandbox/files/files.h"

enum { PACKED_MAX = 256 << 20 };

int mr_files_pack(const mr_sandbox *sandbox, const char *folder, const char *const *args,
                  bool unlock, mr_tar_reader **out)
{
    const char *unlocked =
        unlock ? mr_sandbox_state(sandbox, mr_format("unlocked-%s", mr_random_id())) : "";
    mr_script script = {mr_format("read %s", folder), mr_sh_files_pack,
                        mr_concat(MOOR_LIST(mr_sandbox_path(sandbox, folder), unlocked), args)};
    mr_script_stream *stream;
    MR_TRY(mr_sandbox_stream(sandbox, script, false, &stream));
    return mr_tar_reader_new(mr_script_output(stream), out);
}

int mr_files_unpack(const mr_sandbox *sandbox, const char *folder, const char *what, mr_source tar)
{
    MR_SCOPE;
    mr_script script = {what, mr_sh_files_unpack, MOOR_LIST(mr_sandbox_path(sandbox, folder))};
    mr_script_stream *stream;
    MR_TRY(mr_sandbox_stream(sandbox, script, true, &stream));
    MR_TRY(mr_pour(tar, mr_script_input(stream)));
    return mr_script_finish(stream);
}

static int collect_packed(void *self, mr_bytes piece)
{
    mr_buf *archive = self;
    if (piece.size > PACKED_MAX - archive->size)
        return mr_fail(MOOR_LIMIT, "the archive is larger than %d MiB", PACKED_MAX >> 20);
    mr_buf_add(archive, piece.data, piece.size);
    return 0;
}

static bool is_excluded(const char *name, const char *const *excluded)
{
    MR_EACH (const char, path, excluded)
        if (mr_path_within(name, path))
            return true;
    return false;
}

/* The top folder is left out, so that one which is unpacked into keeps its permissions. */
static int repack(mr_tar_reader *reader, const char *const *excluded, mr_sink sink)
{
    mr_tar_writer *writer;
    MR_TRY(mr_tar_writer_new(sink, false, &writer));
    for (;;) {
        MR_SCOPE;
        mr_tar_entry entry;
        MR_TRY(mr_tar_next(reader, &entry));
        if (!entry.name)
            return mr_tar_end(writer);
        if (*entry.name && !is_excluded(entry.name, excluded))
            MR_TRY(mr_tar_add(writer, &entry, mr_tar_content(reader)));
    }
}

int mr_sandbox_pack(const mr_sandbox *sandbox, const moor_pack_options *options,
                    moor_file_content *out)
{
    const char *folder = options->path ? options->path : ".";
    MR_TRY(mr_files_begin(&sandbox, NULL, &folder));
    mr_list *excluded = mr_list_new(), *args = mr_list_new();
    MR_EACH (const char, path, options->exclude) {
        const char *name = mr_name_unescape(path);
        if (mr_tar_confine_name(&name))
            return mr_fail(MOOR_INVALID, "exclude: \"%.200s\" is not a path below the folder",
                           path);
        mr_list_add(excluded, name);
        if (!strpbrk(name, "*?[\\")) /* tar takes it as a pattern */
            mr_list_add(args, mr_format("--exclude=./%s", name));
    }
    mr_list_add(args, ".");

    mr_buf *archive = mr_buf_new();
    mr_tar_reader *reader;
    MR_TRY(mr_files_pack(sandbox, folder, mr_items(args), false, &reader));
    MR_TRY(repack(reader, mr_items(excluded), (mr_sink){collect_packed, archive}));
    *out = (moor_file_content){.data = archive->data, .data_size = archive->size};
    return 0;
}

static int check_not_through_link(const char *name, const mr_table *links)
{
    if (strlen(name) >= PATH_MAX)
        return mr_fail(MOOR_LIMIT, "the archive has a name of more than %d bytes", PATH_MAX - 1);
    char *folder = mr_strdup(name);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (mr_table_get(links, folder))
            return mr_fail(MOOR_INVALID, "the archive's %s is behind its link %s", name, folder);
    }
    return 0;
}

static int check_packed(mr_bytes archive, const moor_unpack_options *options)
{
    MR_SCOPE;
    mr_table *links = mr_table_new();
    mr_tar_reader *reader;
    MR_TRY(mr_tar_reader_new(mr_bytes_source(archive), &reader));
    int64_t entries = options->max_entries ? options->max_entries : INT64_MAX;
    int64_t room = options->max_size ? options->max_size : INT64_MAX;
    for (;;) {
        MR_SCOPE;
        mr_tar_entry entry;
        MR_TRY(mr_yield());
        MR_TRY(mr_tar_next(reader, &entry));
        if (!entry.name)
            return 0;
        if (entries-- < 1 || entry.size > room)
            return mr_fail(MOOR_LIMIT, "the archive passes its limit of %s",
                           entries < 0 ? "entries" : "size");
        room -= entry.size;
        bool hard_link = S_ISREG(entry.mode) && entry.target;
        MR_TRY(check_not_through_link(entry.name, links));
        if (hard_link)
            MR_TRY(check_not_through_link(entry.target, links));
        if (S_ISLNK(entry.mode) || (hard_link && mr_table_get(links, entry.target)))
            mr_table_set(links, entry.name, links);
    }
}

int mr_sandbox_unpack(const mr_sandbox *sandbox, const char *data, size_t data_size,
                      const moor_unpack_options *options)
{
    const char *folder = options->path ? options->path : ".";
    mr_bytes archive = {data, data_size};
    MR_TRY(mr_files_begin(&sandbox, NULL, &folder));
    MR_TRY(check_packed(archive, options));

    mr_script script = {mr_format("unpack in %s", folder), mr_sh_files_unpack,
                        MOOR_LIST(mr_sandbox_path(sandbox, folder))};
    mr_tar_reader *reader;
    mr_script_stream *stream;
    MR_TRY(mr_tar_reader_new(mr_bytes_source(archive), &reader));
    MR_TRY(mr_sandbox_stream(sandbox, script, true, &stream));
    MR_TRY(repack(reader, NULL, mr_script_input(stream)));
    return mr_script_finish(stream);
}
