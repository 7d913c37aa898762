/* Keeping a sandbox's secrets out of files that leave it. */
#include "sandbox/secrets.h"

typedef struct {
    const mr_mask *mask;
    mr_source source;
    bool *masked;
    mr_buf *window;
    size_t given; /* how much of the window the last read returned */
    bool ended;
} masked_stream;

/* Undoes the shell's quoting in lines of `export 'NAME=value'`. */
static mr_list *parse_exports(const char *text)
{
    mr_list *entries = mr_list_new();
    mr_buf *line = mr_buf_new();
    for (bool quoted = false; *text; text++) {
        if (*text == '\'') {
            quoted = !quoted;
        } else if (quoted || *text != '\n') {
            text += !quoted && *text == '\\' && text[1];
            mr_buf_add(line, text, 1);
        } else {
            if (strchr(line->data, '='))
                mr_list_add(entries, mr_strdup(line->data));
            mr_buf_resize(line, 0);
        }
    }
    return entries;
}

int mr_mask_everything(const mr_sandbox *sandbox, const mr_mask **out)
{
    mr_script load = {"reading the sandbox's secrets",
                      "for file in \"$1\"*; do [ ! -f \"$file\" ] || cat \"$file\" || exit; done",
                      MOOR_LIST(mr_secrets_path(sandbox, ""))};
    mr_bytes text;
    MR_TRY(mr_sandbox_script(sandbox, &load, &text));
    *out = mr_mask_new(mr_items(parse_exports(mr_memdup(text.data, text.size))));
    return mr_mask_check(*out);
}

static void blot_secrets(const masked_stream *stream)
{
    char *end = stream->window->data + stream->window->size;
    MR_EACH (const char, form, mr_items(stream->mask->forms)) {
        size_t size = strlen(form);
        for (char *at = stream->window->data; (at = memmem(at, (size_t)(end - at), form, size));
             at += size) {
            memset(at, '*', size);
            *stream->masked = true;
        }
    }
}

/* What could be the start of the longest secret waits for the next piece. */
static int read_masked(void *self, mr_bytes *piece)
{
    masked_stream *stream = self;
    mr_buf *window = stream->window;
    size_t held = strlen(stream->mask->forms->items[0]) - 1;
    mr_buf_drop(window, stream->given);
    while (!stream->ended && window->size <= held) {
        MR_TRY(stream->source.read(stream->source.self, piece));
        mr_buf_add(window, piece->data, piece->size);
        stream->ended = !piece->size;
    }
    blot_secrets(stream);
    stream->given = window->size - (stream->ended ? 0 : held);
    *piece = (mr_bytes){window->data, stream->given};
    return 0;
}

mr_source mr_mask_source(const mr_mask *mask, mr_source source, bool *masked)
{
    if (!mask->forms->count)
        return source;
    masked_stream *stream = MR_NEW(masked_stream);
    *stream = (masked_stream){mask, source, .window = mr_buf_new()};
    stream->masked = masked;
    return (mr_source){read_masked, stream};
}
