#include <math.h>

#include "base/json_cache.h"
#include "support.h"

#define FFFD "\xEF\xBF\xBD"

/* What it is once parsed and written again; NULL if it is refused. */
static const char *rewritten(const char *text)
{
    const mr_json *json;
    return mr_json_parse(mr_text(text), &json) ? NULL : mr_json_text(json);
}

static const char *nested(size_t depth)
{
    char *text = mr_alloc(depth * 2 + 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

TASK_TEST(json, values_survive_a_round_trip)
{
    MR_EACH (const char, text,
             MOOR_LIST("null", "7", "\"\"", "{\"\":[true,false,{}],\"a\\u0000b\":\"c\\u0000d\"}",
                       "[9223372036854775808,-9223372036854775808,1e999,0.10,-0]"))
        CHECK_TEXT(rewritten(text), text);
    CHECK_TEXT(rewritten(" \t[1 ,\n2]\r\n"), "[1,2]");
    return 0;
}

/* A message is passed on as it came, so what we accept, every other parser must. */
TASK_TEST(json, what_is_not_json_is_refused)
{
    MR_EACH (const char, text,
             MOOR_LIST("", " ", "{", "[1,]", "{}x", "{}{}", "{} \"open", "{} \"open\\", "{} tru",
                       "{} 1", "{\f}", "\v1", "01", "1.", "NaN", "\"\t\"", "\"\\x\"", "/**/1"))
        CHECK_TEXT(rewritten(text), NULL);
    return 0;
}

TASK_TEST(json, depth_is_limited)
{
    const mr_json *json;
    CHECK_TEXT(rewritten(nested(MR_JSON_MAX_DEPTH)), nested(MR_JSON_MAX_DEPTH));
    CHECK_FAILS(mr_json_parse(mr_text(nested(MR_JSON_MAX_DEPTH + 1)), &json), MOOR_LIMIT, "100");
    CHECK_FAILS(mr_json_parse(mr_text(nested(1000000)), &json), MOOR_LIMIT, "100");
    return 0;
}

TASK_TEST(json, the_readable_start_of_a_broken_message_is_kept)
{
    const mr_json *json;
    CHECK_FAILS(mr_json_parse(mr_text("{\"id\":4,\"result\":{\"a"), &json), MOOR_INVALID, "JSON");
    CHECK(mr_json_int(mr_json_get(json, "id")) == 4);
    return 0;
}

TASK_TEST(json, broken_unicode_is_replaced)
{
    CHECK_TEXT(rewritten("\"\\ud83d\\udea2\""), "\"🚢\"");
    CHECK_TEXT(rewritten("\"\\ud83d\""), "\"" FFFD "\"");
    CHECK_TEXT(rewritten("\"\\ud83d\\u0041\""), "\"" FFFD "A\"");
    CHECK_TEXT(rewritten("\"\\udea2\\ud83d\\ud83d\\udea2\""), "\"" FFFD FFFD "🚢\"");
    CHECK_TEXT(rewritten("\"\\\\ud83d\""), "\"\\\\ud83d\"");
    CHECK_TEXT(rewritten("\"\xC0\xAF\""), "\"" FFFD FFFD "\"");
    CHECK_TEXT(mr_json_format("%s", "\xFF"), "\"" FFFD "\"");
    return 0;
}

TASK_TEST(json, lookups_take_anything)
{
    const mr_json *json;
    int64_t number;
    MR_TRY(mr_json_parse(mr_text("{\"a\":{\"b\":1,\"b\":-9223372036854775808},\"c\":1.5,"
                                 "\"d\":9223372036854775808}"),
                         &json));
    CHECK(mr_json_int(mr_json_at(json, "a.b")) == INT64_MIN);
    CHECK(mr_json_float(mr_json_get(json, "c")) == 1.5);
    CHECK(!mr_json_to_int(mr_json_get(json, "c"), &number));
    CHECK(!mr_json_to_int(mr_json_get(json, "d"), &number));
    CHECK(!mr_json_at(json, "c.x.y") && !mr_json_string(json) && !mr_json_string(NULL));
    return 0;
}

TASK_TEST(json, templates_quote_what_they_are_given)
{
    CHECK_TEXT(mr_json_format("{'s':%s,'n':%s,'j':%j,'d':%d}", "'\"%s\n", NULL, "[1]", INT64_MIN),
               "{\"s\":\"'\\\"%s\\n\",\"n\":null,\"j\":[1],\"d\":-9223372036854775808}");
    CHECK_TEXT(mr_json_format("[%f,%f,%f]", 0.1, 0.1 + 0.2, (double)NAN),
               "[0.1,0.30000000000000004,0]");
    return 0;
}

TASK_TEST(json, the_number_of_values_is_limited)
{
    mr_buf *text = mr_buf_new();
    const mr_json *tree;
    mr_buf_puts(text, "[1");
    for (int i = 1; i < MR_JSON_MAX_VALUES; i++)
        mr_buf_puts(text, ",1");
    mr_buf_puts(text, "]");
    CHECK_FAILS(mr_json_parse(mr_buf_bytes(text), &tree), MOOR_LIMIT, "values");
    return 0;
}

static const char *written_by_yajl(mr_bytes text)
{
    text = mr_utf8_repair(text);
    yajl_gen writer = yajl_gen_alloc(mr_yajl_allocator());
    yajl_gen_string(writer, (const unsigned char *)text.data, text.size);
    const unsigned char *written;
    yajl_gen_get_buf(writer, &written, &(size_t){0});
    return (const char *)written;
}

TASK_TEST(json, any_byte_at_any_place_is_written_as_yajl_writes_it)
{
    for (int byte = 0; byte < 256; byte++) {
        for (size_t place = 0; place < 19; place++) {
            MR_SCOPE;
            char text[] = "! #[]~ plain enough";
            text[place] = (char)byte;
            mr_buf *ours = mr_buf_new();
            mr_json_add_text(ours, (mr_bytes){text, sizeof text - 1});
            CHECK_TEXT(ours->data, written_by_yajl((mr_bytes){text, sizeof text - 1}));
        }
    }
    return 0;
}

TASK_TEST(json, a_cache_reads_every_change_of_a_byte_as_the_parser_does)
{
    static const char known[] = "{\"a\\\"\":[\"b\\\\\",1,{\"\":\"\"}], \"c\" : \"some text\"}";
    static const char other[] = "{\"a\\\"\":[\"\",1,{\"\":\"longer\"}], \"c\" : \"x\"}";
    for (size_t place = 0; place < sizeof other; place++) {
        for (int byte = 0; byte < 256; byte++) {
            MR_SCOPE;
            mr_json_cache cache = {mr_scope_here()};
            const mr_json *first, *cached, *parsed;
            MR_TRY(mr_json_parse_cached(&cache, mr_text(known), &first));
            MR_TRY(mr_json_parse_cached(&cache, mr_text(other), &cached));
            CHECK(cached == first);

            char *changed = mr_strdup(other);
            changed[place] = (char)byte;
            mr_bytes text = {changed, MR_MAX(sizeof other - 1, place + 1)};
            int code = mr_json_parse(text, &parsed);
            CHECK(mr_json_parse_cached(&cache, text, &cached) == code);
            CHECK_TEXT(mr_json_text(cached), mr_json_text(parsed));
            CHECK_TEXT(mr_json_string(mr_json_get(cached, "c")),
                       mr_json_string(mr_json_get(parsed, "c")));
        }
    }
    return 0;
}
