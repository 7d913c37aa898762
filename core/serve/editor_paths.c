/* The project has one path for the editor, and another for the agent. */
#include <sodium.h>
#include <strings.h>

#include "serve/editor.h"
#include "session/prompt.h"

/* What follows `folder` in a path, or in the path of a URI: "" or "/...". Otherwise NULL. */
static const char *after_folder(const char *path, const char *folder, bool is_uri)
{
    for (const char *wanted = mr_equal(folder, "/") ? "" : folder; path && *wanted; wanted++) {
        unsigned char byte = (unsigned char)*path++;
        if (is_uri && byte == '%' && strnlen(path, 2) == 2 &&
            sodium_hex2bin(&byte, 1, path, 2, NULL, NULL, NULL) == 0)
            path += 2;
        if (byte != (unsigned char)*wanted)
            return NULL;
    }
    return path && strchr(is_uri ? "/?#" : "/", *path) ? path : NULL;
}

static bool names_path(mr_bytes key)
{
    return mr_equal(key.data, "cwd") || mr_equal(key.data, "uri") ||
           (key.size >= 4 && strcasecmp(key.data + key.size - 4, "path") == 0);
}

static void map_path(mr_json *value, const char *from, const char *to)
{
    const char *in_uri = mr_after(value->text.data, "file://");
    const char *rest = after_folder(in_uri ? in_uri : value->text.data, from, in_uri != NULL);
    if (rest)
        value->text = mr_text(mr_format("%s%s", in_uri ? mr_file_uri(to) : to, rest));
}

/* An editor opens a location, and the file of a diff, on the host. */
static void drop_files_outside(mr_json *items, const char *folder)
{
    bool are_locations = mr_equal(items->key.data, "locations");
    for (mr_json **at = &items->first; *at;) {
        const char *rest = after_folder(mr_json_string(mr_json_get(*at, "path")), folder, false);
        bool is_file = are_locations || mr_equal(mr_json_string(mr_json_get(*at, "type")), "diff");
        if (!is_file || (rest && !strstr(mr_format("%s/", rest), "/../")))
            at = &(*at)->next;
        else
            *at = (*at)->next;
    }
}

void mr_map_paths(const mr_json *tree, const char *from, const char *to)
{
    for (mr_json *member = tree ? tree->first : NULL; member; member = member->next) {
        if (member->kind == MR_JSON_ARRAY)
            drop_files_outside(member, from);
        if (member->kind == MR_JSON_STRING && names_path(member->key))
            map_path(member, from, to);
        mr_map_paths(member, from, to);
    }
}
