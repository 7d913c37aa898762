#include "support.h"

typedef struct {
    const char *name;
    bool flag;
    int64_t count, when;
    double wait;
    moor_network network;
    const char *extra;
    const char *const *env;
    const moor_mount *const *mounts;
} sample;

static const mr_field sample_fields[] = {
    MR_FIELD(sample, name, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(sample, flag, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(sample, count, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(sample, when, MR_TIME, MR_OPTIONAL, NULL),
    MR_FIELD(sample, wait, MR_SECONDS, MR_OPTIONAL, NULL),
    MR_FIELD(sample, network, MR_ENUM, MR_OPTIONAL, &mr_network_type),
    MR_FIELD(sample, extra, MR_JSON, MR_OPTIONAL, NULL),
    MR_FIELD(sample, env, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(sample, mounts, MR_STRUCT, MR_LIST | MR_OPTIONAL, &mr_mount_type),
    {0},
};
static const mr_type sample_type = MR_RECORD_TYPE(sample, sample_fields);

static int decode(const mr_type *type, const char *template, const char *side, void *value)
{
    const mr_json *json;
    MR_TRY(mr_json_parse(mr_text(mr_json_format(template)), &json));
    return mr_decode(type, json, mr_text(side), value);
}

TASK_TEST(type, a_copy_of_what_was_decoded_encodes_the_same)
{
    const char *text = mr_json_format(
        "{'name':'n','flag':true,'count':-3,'when':'2026-01-02T03:04:05.678Z','wait':0.5,"
        "'network':'host','extra':{'a':[1]},'env':{'A':'b=c'},"
        "'mounts':[{'host':'/a','path':'/b','writable':true}]}");
    mr_arena **outer = mr_scope_here();
    const sample *copy;
    {
        MR_SCOPE;
        sample value = {0};
        MR_TRY(mr_decode_text(&sample_type, text, &value));
        MR_WITHIN(outer);
        copy = mr_copy(&sample_type, &value);
    }
    CHECK_TEXT(mr_encode_text(&sample_type, copy), text);
    return 0;
}

TASK_TEST(type, a_wrong_field_is_named)
{
    static const char *const cases[][2] = {
        {"[]", "must be an object"},
        {"{'name':null}", "name: is required"},
        {"{'name':'a\\u0000'}", "name: must be a string without NUL"},
        {"{'name':'','count':1.5}", "count: must be an integer"},
        {"{'name':'','wait':-1}", "wait: must be a number of seconds"},
        {"{'name':'','network':'wifi'}", "network: must be one of none, host, allow_list"},
        {"{'name':'','env':{'A':1}}", "env: A: must be a string"},
        {"{'name':'','mounts':[{'host':'/'}]}", "mounts: item 0: path: is required"},
        {"{'name':'','nmae':1}", "unknown field \"nmae\""},
    };
    for (size_t i = 0; i < MR_COUNT(cases); i++)
        CHECK_FAILS(decode(&sample_type, cases[i][0], NULL, MR_NEW(sample)), MOOR_INVALID,
                    cases[i][1]);
    return mr_decode_text(&sample_type, "{\"name\":\"\",\"from_the_future\":1}", MR_NEW(sample));
}

TASK_TEST(type, bytes_must_lie_within_the_side)
{
    moor_diff diff = {0};
    MR_TRY(decode(&mr_diff_type, "{'patch':[1,3]}", "abcd", &diff));
    CHECK_TEXT(mr_memdup(diff.patch, diff.patch_size), "bcd");
    MR_EACH (const char, text,
             MOOR_LIST("{'patch':[1,4]}", "{'patch':[-1,1]}", "{'patch':[1,-1]}", "{'patch':[]}"))
        CHECK_FAILS(decode(&mr_diff_type, text, "abcd", &diff), MOOR_INVALID, "patch");
    return 0;
}

TASK_TEST(type, older_and_newer_structs_are_taken_by_their_size)
{
    size_t given[3] = {2 * sizeof(size_t), 7, 8}, copy[3] = {0};
    MR_TRY(mr_import_sized(copy, sizeof copy, given));
    CHECK(copy[0] == sizeof copy && copy[1] == 7 && copy[2] == 0);
    given[0] = sizeof given;
    CHECK_FAILS(mr_import_sized(copy, 2 * sizeof(size_t), given), MOOR_UNSUPPORTED, "newer");
    given[2] = 0;
    MR_TRY(mr_import_sized(copy, 2 * sizeof(size_t), given));
    given[0] = 0;
    CHECK_FAILS(mr_import_sized(copy, sizeof copy, given), MOOR_INVALID, "struct_size");
    return 0;
}
