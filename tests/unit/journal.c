/* Journal names and exit records, against what TanStack AI's own functions give. */
#include "guest/journal/journal.h"
#include "guest/journal/names.h"
#include "support.h"

#define TEN(text) text text text text text text text text text text
#define X183 TEN(TEN("x")) TEN("xxxxxxxx") "xxx"
#define X200 TEN(TEN("xx"))
#define E40 TEN("éééé")
#define ESCAPED_E30 TEN("_c3_a9_c3_a9_c3_a9")
#define NONCE "8417578485cbf2b716c124bc844c4f3b" /* of run-1 */

TASK_TEST(journal, names)
{
    static const struct {
        const char *run, *file, *nonce;
    } cases[] = {
        {"run-1", "run-1.ndjson", NONCE},
        {"a_b", "a_5fb.ndjson", "e6a3639c50d09dcc3a4df49c83fbe935"},
        {"@", "_40.ndjson", "7a647f04738812eec8d0a44bda375328"},
        {"_40", "_5f40.ndjson", "29d5fac38b67fde029b51433437b832b"},
        {"a/b", "a_2fb.ndjson", "f3ee64798a5c8151fe657e1150dc68e4"},
        {"..", "...ndjson", "7745001e9aa906fb9c51f956f51b77ba"},
        {"x.ndjson", "x.ndjson.ndjson", "3f89c9c26b2cf37c5c71a6fda202f96f"},
        {"CON", "_43_4f_4e.ndjson", "2b7474581b4ff1181c38f33ec0408153"},
        {"com1", "_63_6f_6d_31.ndjson", "a3b5b280d0138a6ee9e315ff18a26834"},
        {"COM0", "COM0.ndjson", "5c2bc70467e3bd7d603c73531b19e0a1"},
        {"é", "_c3_a9.ndjson", "ce81447eb9b5a8b26fd0081a3d70764d"},
        {"日本", "_e6_97_a5_e6_9c_ac.ndjson", "9eb6ea61989d30b334e6f29faadb9575"},
        {"😀", "_f0_9f_98_80.ndjson", "c9f9ce88cac213bb6bfcfda89ef4a152"},
        {"it's", "it_27s.ndjson", "99551391b433ec8ad87a00efdb135520"},
        {"a b", "a_20b.ndjson", "b5a2f5f21b81516810a846cafc37a724"},
        {X200, X200 ".ndjson", "816d7c195a10b0efaa2cc597becd582d"},
        {X200 "x", X183 "-84a0678c90937f5d.ndjson", "b3126fa0a781d133eb4331ae24c1c63f"},
        {E40, ESCAPED_E30 "_c3-84fe2e03d50dd3a1.ndjson", "e106f94cd253e9100cf6cac1fb985fcf"},
    };
    for (size_t i = 0; i < MR_COUNT(cases); i++) {
        CHECK_TEXT(mr_format("%s.ndjson", mr_journal_name(cases[i].run)), cases[i].file);
        CHECK_TEXT(mr_journal_nonce(cases[i].run), cases[i].nonce);
    }
    return 0;
}

/* A name that is malformed, or was cut short, gives no run id. */
TASK_TEST(journal, decodes_names)
{
    static const struct {
        const char *file, *run;
    } cases[] = {
        {"run-1.ndjson", "run-1"},
        {"run-1.err", "run-1"},
        {"a_5Fb.ndjson", "a_b"},
        {"a_5.ndjson", NULL},
        {"a_.err", NULL},
        {"_ff.ndjson", NULL},
        {"a b.ndjson", NULL},
        {".ndjson", NULL},
        {"run-1", NULL},
        {"x.ndjson.ndjson", "x.ndjson"},
        {X183 "-84a0678c90937f5d.ndjson", NULL},
        {X200 ".ndjson", X200},
    };
    for (size_t i = 0; i < MR_COUNT(cases); i++)
        if (!mr_equal(mr_journal_run_id(cases[i].file), cases[i].run))
            return mr_fail(MOOR_INVALID, "%s is misread", cases[i].file);
    return 0;
}

TASK_TEST(journal, exit_records)
{
    static const struct {
        const char *tail;
        int64_t code;
    } cases[] = {
        {"{\"a\":1}\n", -1},
        {"{\"__exit\":0}\n", -1},
        {"{\"__exit\":0,\"__nonce\":\"" NONCE "\"}\n", 0},
        {"{\"__exit\":7,\"__nonce\":\"" NONCE "\"}\n", 7},
        {"{\"__exit\":\"0\",\"__nonce\":\"" NONCE "\"}\n", -1},
        {"{\"__exit\":1.5,\"__nonce\":\"" NONCE "\"}\n", -1},
        {"{\"__exit\":0,\"__nonce\":\"00000000000000000000000000000000\"}\n", -1},
        {"{\"__exit\":0,\"__nonce\":\"" NONCE "\"}\n{\"__exit\":3,\"__nonce\":\"" NONCE "\"}\n", 3},
        {"it\":0}\n{\"__exit\":137,\"__nonce\":\"" NONCE "\"}\r\n", 137},
    };
    for (size_t i = 0; i < MR_COUNT(cases); i++) {
        int64_t code = -1;
        CHECK(mr_journal_exit_code(mr_text(cases[i].tail), NONCE, &code) == (cases[i].code >= 0));
        CHECK(code == cases[i].code);
    }
    return 0;
}

TASK_TEST(journal, every_start_of_a_record_is_held_back)
{
    const char *text = "output{\"__exit\":137,\"__nonce\":\"" NONCE "\"}";
    size_t start = strlen("output");
    for (size_t size = start; size < strlen(text); size++)
        CHECK(mr_journal_partial_record((mr_bytes){text, size}) == size - start);
    CHECK(mr_journal_partial_record(mr_text("{\"other\":")) == 0);
    return 0;
}

TASK_TEST(journal, only_a_short_line_of_plain_text_is_left_to_the_shell)
{
    CHECK_TEXT(mr_journal_ring(12, mr_text("{\"a\": \"\\n\"}\n")), "12");
    MR_EACH (const char, other, MOOR_LIST("", "half", "a\nb\n", "é\n", TEN(X200) "\n"))
        CHECK_TEXT(mr_journal_ring(12, mr_text(other)), "");
    CHECK_TEXT(mr_journal_ring(12, (mr_bytes){"a\0b\n", 4}), "");
    return 0;
}
