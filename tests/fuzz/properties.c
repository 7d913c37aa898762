#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

void broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    if (mr_context_current())
        fprintf(stderr, "the last failure: %s\n", mr_failed()->message);
    __builtin_trap();
}

bool same_bytes(mr_bytes a, mr_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

mr_bytes take_until(mr_bytes *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    size_t size = end ? (size_t)(end - rest->data) : rest->size, used = size + (end != NULL);
    mr_bytes taken = {mr_memdup(rest->data, size), size};
    *rest = (mr_bytes){rest->data + used, rest->size - used};
    return taken;
}

const mr_json *require_json(mr_bytes text)
{
    const mr_json *tree = NULL;
    int code = mr_json_parse(text, &tree);
    REQUIRE(mr_utf8_valid(text) && (code == 0 || code == MOOR_LIMIT));
    return code ? NULL : tree;
}

void require_encodable(const mr_type *type, const void *value)
{
    MR_SCOPE;
    mr_buf *text = mr_buf_new();
    mr_encode(text, type, mr_copy(type, value), mr_buf_new());
    require_json(mr_buf_bytes(text));
}

typedef struct {
    mr_bytes rest;
    size_t largest;
    unsigned seed;
    char *piece;
} cut_source;

/* Each piece is freed at the next read, so that a reader which keeps or overruns it is caught. */
static int read_cut(void *self, mr_bytes *piece)
{
    cut_source *cut = self;
    size_t size = cut->largest ? 1 + (size_t)rand_r(&cut->seed) % cut->largest : SIZE_MAX;
    size = MR_MIN(size, cut->rest.size);
    free(cut->piece);
    cut->piece = size ? memcpy(malloc(size), cut->rest.data, size) : NULL;
    *piece = (mr_bytes){size ? cut->piece : "", size};
    cut->rest = (mr_bytes){cut->rest.data + size, cut->rest.size - size};
    return 0;
}

static mr_bytes transcribe(mr_bytes input, size_t largest, fuzz_reader read)
{
    mr_buf *transcript = mr_buf_new();
    cut_source cut = {input, largest, (unsigned)input.size};
    MR_SCOPE;
    mr_buf_printf(transcript, "code %d", read((mr_source){read_cut, &cut}, transcript));
    free(cut.piece);
    return mr_buf_bytes(transcript);
}

static void require_alike(mr_bytes whole, mr_bytes cut)
{
    if (!same_bytes(whole, cut))
        fprintf(stderr, "whole: %s\ncut:   %s\n", whole.data, cut.data);
    REQUIRE(same_bytes(whole, cut));
}

void require_any_cut_alike(mr_bytes input, fuzz_reader read)
{
    mr_bytes whole = transcribe(input, 0, read);
    require_alike(whole, transcribe(input, 1, read));
    require_alike(whole, transcribe(input, 40, read));
}
