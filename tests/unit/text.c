#include "base/table.h"
#include "io/child.h"
#include "support.h"

/* The text, with ? for each replacement character. */
static const char *repaired(const char *text)
{
    mr_buf *shown = mr_buf_new();
    for (const char *at = mr_utf8_repair(mr_text(text)).data; *at;) {
        const char *rest = mr_after(at, "\xEF\xBF\xBD");
        mr_buf_add(shown, rest ? "?" : at, 1);
        at = rest ? rest : at + 1;
    }
    return shown->data;
}

TASK_TEST(text, each_fault_in_utf8_is_replaced_once)
{
    CHECK_TEXT(repaired("plain ASCII, é世🚢\xF4\x8F\xBF\xBF"), "plain ASCII, é世🚢\xF4\x8F\xBF\xBF");
    CHECK_TEXT(repaired("\xC0\x80 \xE0\x9F\xBF"), "?? ???");
    CHECK_TEXT(repaired("\xED\xA0\x80 \xF4\x90\x80\x80"), "??? ????");
    CHECK_TEXT(repaired("1234567\xFFx\xF0\x9F\x9Ax\xE4\xB8"), "1234567?x?x?");
    CHECK(mr_utf8_prefix(mr_text("a🚢b"), 4).size == 1);
    CHECK(mr_utf8_prefix(mr_text("a🚢b"), 5).size == 5);
    return 0;
}

TASK_TEST(text, any_bytes_become_valid_and_go_through_json)
{
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        MR_SCOPE;
        char bytes[24] = {0};
        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = (char)(1 + rand_r(&seed) % 255);
        mr_bytes valid = mr_utf8_repair(mr_text(bytes));
        const mr_json *json;
        CHECK(mr_utf8_valid(valid));
        MR_TRY(mr_json_parse(mr_text(mr_json_format("%s", bytes)), &json));
        CHECK_TEXT(mr_json_string(json), valid.data);
    }
    return 0;
}

TASK_TEST(text, a_quoted_word_reaches_the_shell_as_it_was)
{
    MR_EACH (const char, word, MOOR_LIST("", "it's", "$HOME `id` \\ \"*\"\n''")) {
        moor_exec_result result;
        const char *script = mr_format("printf '<%%s>' %s", mr_shell_quote(word));
        MR_TRY(mr_child_run(MOOR_LIST("sh", "-c", script), NULL, &result));
        CHECK_TEXT(result.out, mr_format("<%s>", word));
    }
    return 0;
}

TASK_TEST(text, splitting_trimming_and_maps)
{
    CHECK_TEXT(mr_join(mr_items(mr_split(mr_text(":a::b:"), ':')), "|"), "|a||b");
    CHECK_TEXT(mr_trim(mr_text(" \t a b\r\n")), "a b");
    CHECK_TEXT(mr_map_get(MOOR_LIST("A=1", "A=2=3", "AB=4"), "A"), "2=3");
    CHECK_TEXT(mr_map_get(MOOR_LIST("AB=4"), "A"), NULL);
    return 0;
}

TASK_TEST(text, times_are_written_and_read)
{
    char text[MR_TIME_TEXT_SIZE];
    int64_t time;
    mr_time_format(1709251199007, text);
    CHECK_TEXT(text, "2024-02-29T23:59:59.007Z");
    CHECK(mr_time_parse(text, &time) && time == 1709251199007);
    CHECK(!mr_time_parse("2024-02-29T23:59:59+01:00", &time) && !mr_time_parse("soon", &time));
    return 0;
}

TASK_TEST(table, it_keeps_what_is_set_as_it_grows_and_shrinks)
{
    static int values[2000];
    mr_table *table = mr_table_new();
    for (int i = 0; i < 2000; i++)
        mr_table_set(table, mr_format("%d", i), &values[i]);
    for (int i = 0; i < 4000; i += 2)
        mr_table_remove(table, mr_format("%d", i));
    for (int i = 0; i < 2000; i++)
        CHECK(mr_table_get(table, mr_format("%d", i)) == (i % 2 ? &values[i] : NULL));
    mr_table_set(table, "1", values);
    CHECK(mr_table_get(table, "1") == values);
    return 0;
}

TASK_TEST(text, only_what_could_start_a_mark_is_held_back)
{
    bool found;
    CHECK(mr_before_mark(mr_text("ab<<end>cd"), "<end>", &found) == 3 && found);
    CHECK(mr_before_mark(mr_text("ab<<en"), "<end>", &found) == 3 && !found);
    CHECK(mr_before_mark(mr_text("ab<ex"), "<end>", &found) == 5 && !found);
    CHECK(mr_before_mark(mr_text(""), "<end>", &found) == 0 && !found);
    return 0;
}
