#include "provider/cloud/exec_once.h"

#include "io/child.h"
#include "support.h"

enum { LIMIT = 4096, DATA_SIZE = 10000 };

static struct {
    const char *folder;
    unsigned requests;
} service;

static int run_copy(void *arg)
{
    mr_attempt *attempt = arg;
    mr_list *env = mr_list_new();
    mr_list_extend(env, attempt->env);
    CHECK(attempt->input.size + strlen(mr_join(mr_items(env), "")) <= LIMIT);
    mr_list_add(env, mr_format("TMPDIR=%s", service.folder));
    moor_exec_options options = {.cwd = service.folder,
                                 .env = mr_items(env),
                                 .input = attempt->input.data,
                                 .input_size = attempt->input.size};
    MR_TRY(mr_child_run(attempt->argv, &options, &attempt->result));
    CHECK(attempt->result.out_size <= LIMIT);
    return 0;
}

/*
 * Each request runs twice at once. In turn, one loses half its input, a reply is lost, a reply is
 * cut, and all goes well.
 */
static int unreliable_exec(const mr_box *box, mr_attempt *attempt)
{
    (void)box;
    unsigned turn = service.requests++ % 4;
    if (turn == 0)
        attempt->input.size /= 2;
    mr_attempt copy = *attempt;
    mr_task *twin = mr_task_fork(run_copy, &copy);
    MR_TRY(run_copy(attempt));
    MR_TRY(mr_task_join(twin));
    if (turn == 2)
        attempt->result.out_size /= 2;
    return turn == 1 ? mr_fail(MOOR_UNAVAILABLE, "lost") : 0;
}

static int check_route(const mr_exec_route *route)
{
    mr_box box = {&(mr_provider){.name = "test"}};
    service.folder = scratch_folder();
    char *data = mr_alloc(DATA_SIZE);
    for (size_t i = 0; i < DATA_SIZE; i++)
        data[i] = (char)(i * 7 % 256);

    moor_exec_result result = {0};
    const char *script = "echo once >>runs; cat; sleep 0.1; cat runs >&2; exit 3";
    MR_TRY(mr_exec_once(route, &box, MOOR_LIST("sh", "-c", script), (mr_bytes){data, DATA_SIZE},
                        &result));
    CHECK(result.out_size == DATA_SIZE && memcmp(result.out, data, DATA_SIZE) == 0);
    CHECK(result.exit_code == 3);
    CHECK_TEXT(result.err, "once\n");
    MR_TRY(mr_exec_once(route, &box, MOOR_LIST("cat", "runs"), mr_text(""), &result));
    CHECK_TEXT(result.out, "once\n");
    return 0;
}

TASK_TEST(once, runs_once_over_exact_streams)
{
    return check_route(&(mr_exec_route){unreliable_exec, true, true, LIMIT, LIMIT});
}

TASK_TEST(once, runs_once_over_text_with_no_stdin)
{
    return check_route(&(mr_exec_route){unreliable_exec, false, false, LIMIT, LIMIT});
}
