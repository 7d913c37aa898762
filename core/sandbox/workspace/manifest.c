#include "sandbox/workspace/manifest.h"

#include <unistd.h>

#include "archive/tar.h"
#include "io/fd.h"
#include "sandbox/environment.h"
#include "sandbox/git/git.h"

enum { MANIFEST_FILE_MAX = 16 << 20 };

static int read_manifest(const char *file, moor_manifest *manifest)
{
    mr_bytes text;
    MR_TRY(mr_read_file(file, MANIFEST_FILE_MAX, &text));
    text = mr_without_bom(text);
    if (!mr_utf8_valid(text))
        return mr_fail(MOOR_INVALID, "it is not UTF-8; save it again in that encoding");
    const mr_json *json;
    MR_TRY(mr_json_parse(text, &json));
    return mr_decode(&mr_manifest_type, json, (mr_bytes){0}, manifest);
}

/* It need not exist, since a host may resume a sandbox that another filled. */
static const char *absolute_host_path(const char *folder, const char *path)
{
    const char *joined = *path == '/' ? path : mr_format("%s/%s", folder, path);
    const char *resolved = mr_real_path(joined);
    return resolved ? resolved : joined;
}

/* The workspace itself is spelt ".". */
static int make_plain(const char **path)
{
    const char *name = *path ? *path : ".";
    if (mr_tar_confine_name(&name))
        return mr_fail(MOOR_INVALID, "\"%.200s\" must be a relative path without ..", name);
    *path = *name ? name : ".";
    return 0;
}

static int normalise_manifest(moor_manifest *manifest, const char *folder)
{
    MR_TRY(mr_check_variables(manifest->env, "env"));
    manifest->env = mr_variables_merge(NULL, manifest->env);
    MR_EACH (moor_manifest_repository, repository, manifest->repositories)
        if (mr_git_check_url(repository->url) || mr_git_check_word(repository->ref, "ref") ||
            make_plain(&repository->path))
            return mr_explain("repositories");
    MR_EACH (moor_manifest_upload, upload, manifest->uploads) {
        if (!*upload->source)
            return mr_fail(MOOR_INVALID, "uploads: a source is empty");
        if (make_plain(&upload->path))
            return mr_explain("uploads");
        upload->source = absolute_host_path(folder, upload->source);
    }
    for (const char **path = (const char **)manifest->folders; *path; path++)
        if (make_plain(path))
            return mr_explain("folders");
    MR_EACH (moor_manifest_file, file, manifest->files) {
        if (make_plain(&file->path))
            return mr_explain("files");
        if (mr_equal(file->path, "."))
            return mr_fail(MOOR_INVALID, "files: a path names no file");
    }
    return 0;
}

int mr_manifest_resolve(const moor_manifest *given, const char *file, const moor_manifest **out)
{
    if (given && file)
        return mr_fail(MOOR_INVALID, "give manifest or manifest_file, not both");
    moor_manifest read = {0};
    if (file && read_manifest(file, &read))
        return mr_explain("manifest %s", file);

    const char *slash = file ? strrchr(file, '/') : NULL;
    const char *folder = slash ? mr_memdup(file, (size_t)(slash - file)) : ".";
    moor_manifest *manifest = mr_copy(&mr_manifest_type, given ? given : &read);
    *out = manifest;
    if (normalise_manifest(manifest, folder))
        return mr_explain("manifest%s%s", file ? " " : "", file ? file : "");
    return 0;
}

int mr_manifest_check_needs(const moor_manifest *manifest, const char *const *secrets)
{
    MR_EACH (const moor_manifest_repository, repository, manifest->repositories)
        if (repository->token_secret && !mr_map_get(secrets, repository->token_secret))
            return mr_fail(MOOR_INVALID, /* not shown, in case it is the token itself */
                           "manifest: the token_secret of %.200s names none of the secrets given",
                           repository->url);
    MR_EACH (const moor_manifest_upload, upload, manifest->uploads)
        if (access(upload->source, R_OK) < 0)
            return mr_fail_errno("manifest: uploads: %s", upload->source);
    return 0;
}

const char *const *mr_manifest_other_secrets(const moor_manifest *manifest,
                                             const char *const *secrets)
{
    mr_list *tokens = mr_list_new(), *others = mr_list_new();
    MR_EACH (const moor_manifest_repository, repository, manifest->repositories)
        mr_list_extend(tokens, MOOR_LIST(repository->token_secret));
    MR_EACH (const char, entry, secrets)
        if (!mr_contains(mr_items(tokens), mr_map_name(entry)))
            mr_list_add(others, entry);
    return mr_items(others);
}

/*
 * What is unset is left out, so that a field added later changes no key. Secrets are masked, since
 * a shell may have put one into a setup command.
 */
static void describe_part(mr_buf *out, const mr_json *part, const mr_mask *mask)
{
    size_t start = out->size;
    mr_buf_printf(out, "%zu:%s(", part->key.size, part->key.size ? part->key.data : "");
    size_t empty = out->size;
    if (part->kind == MR_JSON_STRING && part->text.size) {
        mr_buf_puts(out, mr_sha256(mr_mask_text(mask, part->text)));
    } else if (part->kind == MR_JSON_TRUE || mr_json_int(part)) {
        mr_buf_puts(out, mr_json_text(part));
    }
    MR_JSON_EACH (inner, part)
        describe_part(out, inner, mask);
    if (out->size == empty)
        mr_buf_resize(out, start);
    else
        mr_buf_puts(out, ")");
}

const char *mr_key_id(const char *provider, const moor_sandbox_options *options,
                      const moor_manifest *manifest)
{
    mr_buf *text = mr_buf_new();
    const char *copy = options->copy ? absolute_host_path(".", options->copy) : NULL;
    const char *const names[] = {provider, options->key, options->tenant, options->image, copy};
    for (size_t i = 0; i < MR_COUNT(names); i++)
        mr_buf_printf(text, "%s,", names[i] ? mr_sha256(mr_text(names[i])) : "");

    const mr_mask *mask = mr_mask_literal(mr_mask_new(options->secrets));
    MR_EACH (const char, command, options->setup)
        mr_buf_printf(text, "%s;", mr_sha256(mr_mask_text(mask, mr_text(command))));
    const mr_json *tree;
    mr_json_parse(mr_text(mr_encode_text(&mr_manifest_type, manifest)), &tree);
    describe_part(text, tree, mask);
    return mr_sha256(mr_buf_bytes(text));
}
