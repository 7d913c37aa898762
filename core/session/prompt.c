#include "session/prompt.h"

#include <strings.h>

#include "base/base64.h"
#include "io/fd.h"
#include "io/pool.h"
#include "net/http.h"

enum { MAX_ATTACHMENT = 32 << 20 };

typedef struct {
    const char *path;
    mr_bytes content;
} attached_file;

static int read_attached_file(void *arg)
{
    attached_file *file = arg;
    return mr_read_file(file->path, MAX_ATTACHMENT, &file->content);
}

static const char *mime_type_by_name(const char *name)
{
    static const char *const types[][2] = {
        {".png", "image/png"}, {".jpg", "image/jpeg"},  {".jpeg", "image/jpeg"},
        {".gif", "image/gif"}, {".webp", "image/webp"}, {".pdf", "application/pdf"},
    };
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < MR_COUNT(types); i++)
        if (strcasecmp(extension, types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

const char *mr_file_uri(const char *path)
{
    mr_buf *uri = mr_buf_new();
    mr_buf_puts(uri, "file://");
    MR_EACH (const char, name, mr_items(mr_split(mr_text(path), '/')))
        if (*name)
            mr_buf_printf(uri, "/%s", mr_url_escape(name));
    return uri->data;
}

static const char *content_block(const char *name, const char *mime_type, mr_bytes data,
                                 mr_prompt *prompt)
{
    if (mr_after(mime_type, "image/")) {
        prompt->has_images = true;
        return mr_json_format("{'type':'image','mimeType':%s,'data':%s}", mime_type,
                              mr_base64(data));
    }
    prompt->has_files = true;
    bool is_text = mr_utf8_valid(data) && !memchr(data.data, '\0', data.size);
    const char *plain_type = is_text ? "text/plain" : "application/octet-stream";
    return mr_json_format("{'type':'resource','resource':{'uri':%s,'mimeType':%s,%s:%s}}",
                          mr_format("attachment:///%s", mr_url_escape(name)),
                          mime_type ? mime_type : plain_type, is_text ? "text" : "blob",
                          is_text ? mr_memdup(data.data, data.size) : mr_base64(data));
}

static int add_attachment(mr_list *blocks, const moor_attachment *given, const char *cwd,
                          mr_prompt *prompt)
{
    if (!!given->path + !!given->data + !!given->sandbox_path != 1)
        return mr_fail(MOOR_INVALID, "give one of path, data and sandbox_path");
    if (given->data_size > MAX_ATTACHMENT)
        return mr_fail(MOOR_LIMIT, "data: is larger than %d MiB", MAX_ATTACHMENT >> 20);
    const char *path = given->path ? given->path : given->sandbox_path;
    const char *name = given->name ? given->name : path ? basename(path) : "attachment";
    if (given->sandbox_path) {
        const char *uri = mr_file_uri(*path == '/' ? path : mr_format("%s/%s", cwd, path));
        mr_list_add(blocks,
                    mr_json_format("{'type':'resource_link','uri':%s,'name':%s}", uri, name));
        return 0;
    }
    attached_file file = {path, {given->data, given->data_size}};
    if (path)
        MR_TRY(mr_offload(read_attached_file, &file));
    const char *mime_type = given->mime_type ? given->mime_type : mime_type_by_name(name);
    mr_list_add(blocks, content_block(name, mime_type, file.content, prompt));
    return 0;
}

int mr_prompt_build(const char *text, const moor_attachment *const *attachments, const char *cwd,
                    mr_prompt *out)
{
    if (!*text || !mr_utf8_valid(mr_text(text)))
        return mr_fail(MOOR_INVALID, "text: %s", *text ? "is not UTF-8" : "is empty");
    *out = (mr_prompt){0};
    mr_list *blocks = mr_list_new();
    MR_EACH (const moor_attachment, attachment, attachments)
        if (add_attachment(blocks, attachment, cwd, out))
            return mr_explain("attachments: item %zu", blocks->count);
    mr_list_add(blocks, mr_json_format("{'type':'text','text':%s}", text));
    out->json = mr_json_array(blocks);
    return 0;
}
