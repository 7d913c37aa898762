/* Texts that are read whole. */
#include <math.h>

#include "base/base64.h"
#include "base/glob.h"
#include "fuzz.h"
#include "io/fd.h"
#include "provider/kubernetes/kubeconfig.h"
#include "provider/kubernetes/yaml_tree.h"
#include "sandbox/files/paths.h"
#include "sandbox/snapshot/cuts.h"
#include "session/state.h"

#define SECRET "hunter\"2/x"

/* A tree that is written and read again is the same, and masking leaves JSON. */
void fuzz_json(mr_bytes input)
{
    const mr_json *tree = NULL;
    int code = mr_json_parse(input, &tree);
    const char *text = mr_json_text(tree); /* callers use even the part that could be read */
    if (code)
        return;
    REQUIRE(mr_equal(text, mr_json_text(require_json(mr_text(text)))));
    MR_JSON_EACH (item, tree) {
        int64_t number;
        if (mr_json_to_int(item, &number))
            REQUIRE(mr_json_int(item) == number && mr_json_float(item) == (double)number);
    }
    mr_bytes masked = mr_mask_json(mr_mask_new(MOOR_LIST("KEY=" SECRET)), mr_utf8_repair(input));
    require_json(masked);
}

/* What was decoded can be encoded, and is then decoded to the same. */
static void decode_as(const mr_type *type, const mr_json *json, mr_bytes side)
{
    MR_SCOPE;
    void *value = mr_alloc(type->size), *again = mr_alloc(type->size);
    if (mr_decode(type, json, side, value))
        return;
    mr_buf *first = mr_buf_new(), *second = mr_buf_new();
    mr_buf *first_side = mr_buf_new(), *second_side = mr_buf_new();
    mr_encode(first, type, value, first_side);
    const mr_json *tree = require_json(mr_buf_bytes(first));
    REQUIRE(mr_decode(type, tree, mr_buf_bytes(first_side), again) == 0);
    mr_encode(second, type, again, second_side);
    REQUIRE(mr_equal(first->data, second->data));
    REQUIRE(same_bytes(mr_buf_bytes(first_side), mr_buf_bytes(second_side)));
    require_encodable(type, value);
}

/* A number such as 1e999 is read as infinity, which is written as 0. */
static bool has_infinity(const mr_json *json)
{
    MR_JSON_EACH (item, json)
        if (has_infinity(item))
            return true;
    return isinf(mr_json_float(json));
}

/* A line of JSON, then the bytes that go beside it. */
void fuzz_typed(mr_bytes input)
{
    const mr_type *const types[] = {mr_session_kind.type, mr_sandbox_kind.type, &mr_turn_end_type,
                                    &mr_manifest_type,    &mr_profile_type,     &mr_event_type,
                                    &mr_exec_result_type, &mr_code_result_type, &mr_commit_type};
    mr_bytes line = take_until(&input, '\n');
    const mr_json *json;
    if (mr_json_parse(line, &json) || has_infinity(json))
        return;
    for (size_t i = 0; i < MR_COUNT(types); i++) {
        decode_as(types[i], json, input);
        mr_decode_text(types[i], line.data, mr_alloc(types[i]->size));
    }
}

static int read_masked(mr_source source, mr_buf *transcript)
{
    mr_secret_remover remover = {mr_mask_new(MOOR_LIST("KEY=" SECRET)), mr_list_new(),
                                 mr_buf_new()};
    mr_tar_entry entry = {"file"};
    MR_TRY(mr_cut_entry(&remover, &entry, &source));
    for (mr_bytes piece = mr_text("-"); piece.size;) {
        MR_TRY(source.read(source.self, &piece));
        mr_buf_add(transcript, piece.data, piece.size);
    }
    REQUIRE(!memmem(transcript->data, transcript->size, SECRET, strlen(SECRET)));
    mr_buf_puts(transcript, remover.lines->data);
    return 0;
}

/* Each way of writing bytes as text is undone by its reader. */
void fuzz_text(mr_bytes input)
{
    mr_bytes repaired = mr_utf8_repair(input), decoded = {0};
    REQUIRE(mr_utf8_valid(repaired) && mr_utf8_valid(mr_utf8_prefix(repaired, input.size / 2)));
    REQUIRE(mr_utf8_valid(input) == same_bytes(input, repaired));

    mr_buf *quoted = mr_buf_new();
    mr_json_add_text(quoted, input);
    REQUIRE(same_bytes(require_json(mr_buf_bytes(quoted))->text, repaired));

    mr_base64_decode(input, &decoded);
    REQUIRE(!mr_base64_decode(mr_text(mr_base64(input)), &decoded) && same_bytes(input, decoded));

    const char *name = mr_name_escape(input.data);
    REQUIRE(mr_utf8_valid(mr_text(name)) && mr_equal(mr_name_unescape(name), input.data));

    require_any_cut_alike(input, read_masked);
}

/* A glob, then a path. With `!` a glob turns away just what it would have let in. */
void fuzz_globs(mr_bytes input)
{
    const char *glob = take_until(&input, '\n').data;
    mr_globs wanted, unwanted;
    if (*glob == '!' || mr_globs_parse(MOOR_LIST(glob), &wanted))
        return;
    REQUIRE(mr_globs_parse(MOOR_LIST(mr_format("!%s", glob)), &unwanted) == 0);
    REQUIRE(mr_globs_match(&wanted, input.data) != mr_globs_match(&unwanted, input.data));
}

static const mr_json *kubeconfig;

STAND_IN(int, mr_kube_read)(const char *path, const mr_json **out)
{
    (void)path;
    *out = kubeconfig;
    return 0;
}

STAND_IN(int, mr_read_file)(const char *path, size_t limit, mr_bytes *out)
{
    (void)path, (void)limit;
    *out = mr_text("a certificate\n");
    return 0;
}

/* A document is JSON, and a context's site, which is stored, has no credentials in its URL. */
void fuzz_kubeconfig(mr_bytes input)
{
    if (mr_kube_parse(input, &kubeconfig) || !kubeconfig)
        return;
    require_json(mr_text(mr_json_text(kubeconfig)));
    require_json(mr_text(mr_json_text(mr_kube_merge(kubeconfig, kubeconfig))));
    mr_kube_context chosen, found;
    if (mr_kube_context_named(NULL, &chosen))
        return;
    REQUIRE(!strchr(chosen.site.server, '@'));
    REQUIRE(mr_kube_context_for(&chosen.site, &found) == 0);
}
