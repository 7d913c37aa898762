#include "sandbox/snapshot/parts.h"

#include <stdlib.h>

#include "sandbox/changes/baseline.h"
#include "sandbox/files/files.h"

/* Where agents and common tools keep credentials, from the home. */
static const char *const login_files[] = {
    ".codex-file/auth.json",
    ".codex/auth.json",
    ".claude/.credentials.json",
    ".gemini/oauth_creds.json",
    ".gemini/mcp-oauth-tokens.json",
    ".local/share/opencode/auth.json",
    ".local/share/opencode/mcp-auth.json",
    ".aws/credentials",
    ".aws/sso",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".docker/config.json",
    ".git-credentials",
    ".kube/config",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
    NULL,
};

struct mr_part_writer {
    const mr_part *part;
    mr_arena **arena;
    mr_script_stream *stream; /* NULL until there is something to write */
    mr_tar_writer *tar;
    mr_tar_folders locked; /* which their owner may not write to */
};

/* What follows `folder` in `path`: "" for the folder itself, and NULL for a path outside it. */
static const char *path_within(const char *path, const char *folder)
{
    const char *rest = mr_after(path, folder);
    return !rest || !*rest ? rest : mr_after(rest, "/");
}

int mr_parts_portable_path(const mr_sandbox *sandbox, const char *path, const char **out)
{
    const moor_sandbox_layout *layout = sandbox->box.layout;
    const char *in_workspace = *path == '/' ? path_within(path, layout->workspace) : path;
    const char *in_home = path_within(path, "~");
    if (!in_workspace)
        in_home = path_within(path, layout->home);
    const char *below = in_home ? in_home : in_workspace;
    mr_list *names = mr_list_new();
    mr_list_add(names, in_home ? "~" : ".");
    MR_EACH (const char, name, mr_items(mr_split(mr_text(below), '/')))
        if (*name && !mr_equal(name, "."))
            mr_list_add(names, name);
    if (!below || !*path || mr_contains(mr_items(names), ".."))
        return mr_fail(MOOR_INVALID, "paths: \"%.200s\" must be in the workspace or the home",
                       path);
    *out = mr_join(mr_items(names), "/");
    return 0;
}

static int choose_paths(const char *const *paths, mr_part *parts)
{
    for (int i = 0; i < MR_PART_COUNT && !mr_length(paths); i++)
        mr_list_add(parts[i].chosen, "");
    MR_EACH (const char, path, paths) {
        MR_TRY(mr_parts_portable_path(parts->sandbox, path, &path));
        mr_list_add(parts[*path == '~' ? MR_PART_HOME : MR_PART_WORKSPACE].chosen,
                    mr_name_unescape(path + (path[1] ? 2 : 1)));
    }
    return 0;
}

/* The kernel writes a space, for one, as \040. */
static const char *decode_mount_point(char *text)
{
    for (char *at = text; (at = strchr(at, '\\')) && strlen(at) >= 4; at++) {
        *at = (char)strtol(mr_memdup(at + 1, 3), NULL, 8);
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return text;
}

/* The kernel is asked, since a mount moves with the folder above it. */
static int find_other_places(const mr_sandbox *sandbox, mr_list *places)
{
    const moor_sandbox_layout *layout = sandbox->box.layout;
    mr_list_extend(places, MOOR_LIST(layout->workspace, layout->home, layout->state));
    mr_script script = {"listing the mounts", "cut -d ' ' -f 5 /proc/self/mountinfo"};
    mr_bytes lines;
    MR_TRY(mr_sandbox_script(sandbox, &script, &lines));
    MR_EACH (char, line, mr_items(mr_split(lines, '\n')))
        mr_list_add(places, decode_mount_point(line));
    return 0;
}

int mr_parts_find(const mr_sandbox *sandbox, const char *const *paths, bool spare_logins,
                  mr_part parts[MR_PART_COUNT])
{
    const moor_sandbox_layout *layout = sandbox->box.layout;
    if (mr_contains(MOOR_LIST(layout->workspace, layout->home), layout->state) ||
        mr_equal(layout->workspace, layout->home))
        return mr_fail(
            MOOR_UNSUPPORTED,
            "snapshots and forks need the workspace, home and state of %s to be three folders",
            sandbox->id);
    parts[MR_PART_WORKSPACE] = (mr_part){sandbox, "workspace", layout->workspace};
    parts[MR_PART_HOME] = (mr_part){sandbox, "home", layout->home};
    parts[MR_PART_BASELINE] = (mr_part){sandbox, "baseline", mr_baseline_of(sandbox).path};
    mr_list *places = mr_list_new();
    MR_TRY(find_other_places(sandbox, places));
    for (mr_part *part = parts; part < parts + MR_PART_COUNT; part++) {
        part->spared = mr_list_new();
        part->chosen = mr_list_new();
        MR_EACH (const char, place, mr_items(places)) {
            const char *below = path_within(place, part->folder);
            if (below && *below)
                mr_list_add(part->spared, below);
        }
        MR_EACH (const moor_mount, mount, sandbox->record.mounts)
            part->shared |= path_within(part->folder, mount->path) != NULL;
    }
    mr_list_add(parts[MR_PART_BASELINE].spared, MR_BASELINE_SCRATCH);
    if (spare_logins)
        mr_list_extend(parts[MR_PART_HOME].spared, login_files);
    return choose_paths(paths, parts);
}

int mr_parts_check_own(const mr_part parts[MR_PART_COUNT])
{
    const mr_part *workspace = &parts[MR_PART_WORKSPACE];
    if (workspace->shared && workspace->chosen->count)
        return mr_fail(MOOR_UNSUPPORTED,
                       "the workspace of %s is a mount, and snapshots leave the host's files alone",
                       workspace->sandbox->id);
    return 0;
}

bool mr_part_spares(const mr_part *part, const char *name)
{
    MR_EACH (const char, spared, mr_items(part->spared))
        if (path_within(name, spared))
            return true;
    return part->shared;
}

/* The top folder is the provider's. A file that was named twice comes again, linked to itself. */
static bool is_carried(const mr_part *part, const mr_tar_entry *entry)
{
    const char *original = S_ISREG(entry->mode) ? entry->target : NULL;
    return *entry->name && !mr_part_spares(part, entry->name) &&
           !(original && (mr_part_spares(part, original) || mr_equal(original, entry->name)));
}

const char *mr_pattern_for(const char *path)
{
    mr_buf *pattern = mr_buf_new();
    for (; *path; path++)
        mr_buf_printf(pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    return pattern->data;
}

int mr_part_read(const mr_part *part, mr_entry_visitor visit, void *self)
{
    if (part->shared || !part->chosen->count)
        return 0;
    MR_SCOPE;
    mr_list *args = mr_list_new();
    MR_EACH (const char, path, mr_items(part->spared))
        mr_list_add(args, mr_format("--exclude=./%s", mr_pattern_for(path)));
    MR_EACH (const char, path, mr_items(part->chosen))
        mr_list_add(args, mr_format("./%s", path));
    mr_tar_reader *reader;
    int code = mr_files_pack(part->sandbox, part->folder, mr_items(args), true, &reader);
    if (code) /* only a copy has a baseline */
        return code == MOOR_NOT_FOUND && mr_equal(part->name, "baseline") ? 0 : code;
    for (;;) {
        MR_SCOPE;
        mr_tar_entry entry;
        MR_TRY(mr_tar_next(reader, &entry));
        if (!entry.name)
            return 0;
        if (is_carried(part, &entry))
            MR_TRY(visit(self, &entry, mr_tar_content(reader)));
    }
}

int mr_part_clear_path(const mr_part *part, const char *path)
{
    MR_SCOPE;
    const char *const *args = mr_concat(MOOR_LIST(part->folder, path), mr_items(part->spared));
    mr_script script = {mr_format("clear %s", part->folder), mr_sh_snapshot_clear, args,
                        .on_files = true, .is_long = true};
    return mr_sandbox_script(part->sandbox, &script, NULL);
}

int mr_part_clear(const mr_part *part)
{
    MR_EACH (const char, path, part->shared ? NULL : mr_items(part->chosen))
        MR_TRY(mr_part_clear_path(part, path));
    return 0;
}

const mr_part *mr_parts_locate(const mr_part parts[MR_PART_COUNT], const char **name)
{
    for (const mr_part *part = parts; part < parts + MR_PART_COUNT; part++) {
        const char *below = path_within(*name, part->name);
        if (below) {
            *name = below;
            return part;
        }
    }
    return NULL;
}

mr_part_writer *mr_part_writer_new(const mr_part *part)
{
    mr_part_writer *writer = MR_NEW(mr_part_writer);
    *writer = (mr_part_writer){part, mr_scope_here(), .locked = {mr_scope_here(), mr_list_new()}};
    return writer;
}

int mr_part_write(void *writer, const mr_tar_entry *entry, mr_source content)
{
    mr_part_writer *self = writer;
    const mr_part *part = self->part;
    if (!is_carried(part, entry))
        return 0;
    if (!self->stream) {
        MR_WITHIN(self->arena);
        mr_script script = {mr_format("fill %s", part->folder), mr_sh_files_unpack,
                            MOOR_LIST(part->folder)};
        MR_TRY(mr_sandbox_stream(part->sandbox, script, true, &self->stream));
        MR_TRY(mr_tar_writer_new(mr_script_input(self->stream), false, &self->tar));
    }
    mr_tar_entry opened = *entry;
    opened.mode |= S_ISDIR(entry->mode) ? S_IRWXU : 0;
    if (opened.mode != entry->mode)
        MR_TRY(mr_tar_folders_add(&self->locked, entry));
    return mr_tar_add(self->tar, &opened, content);
}

int mr_part_change_mode(mr_part_writer *writer, const mr_tar_entry *folder)
{
    return (folder->mode & S_IRWXU) == S_IRWXU ? mr_tar_folders_add(&writer->locked, folder) : 0;
}

/* BusyBox's tar can neither fill such a folder, nor change the permissions of one that exists. */
static int lock_folders(const mr_part_writer *writer)
{
    MR_SCOPE;
    mr_buf *words = mr_buf_new();
    for (size_t i = writer->locked.entries->count; i--;) {
        const mr_tar_entry *folder = writer->locked.entries->items[i];
        mr_buf_printf(words, "%o%c./%s%c", (unsigned)folder->mode & 01777, 0, folder->name, 0);
    }
    mr_script script = {"setting folders' permissions", "cd \"$1\" && xargs -0 -n 2 chmod",
                        MOOR_LIST(writer->part->folder), mr_buf_bytes(words)};
    return words->size ? mr_sandbox_script(writer->part->sandbox, &script, NULL) : 0;
}

int mr_part_writer_end(mr_part_writer *writer)
{
    if (!writer->stream)
        return 0;
    MR_TRY(mr_tar_end(writer->tar));
    MR_TRY(mr_script_finish(writer->stream));
    return lock_folders(writer);
}
