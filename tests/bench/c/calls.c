/* The small calls, which ../rows.py describes. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench.h"

static void expect(bool holds, const char *call)
{
    if (!holds)
        errx(1, "%s gave a wrong answer", call);
}

cost exec_true(void *sandbox)
{
    moor_exec_result *result;
    cost start = cost_so_far();
    must(moor_sandbox_exec(sandbox, MOOR_LIST("true"), NULL, &result));
    expect(!result->exit_code, "exec");
    moor_exec_result_free(result);
    return cost_since(start);
}

static cost write_small(void *sandbox)
{
    cost start = cost_so_far();
    must(moor_sandbox_write_file(sandbox, "small/0", "hello", 5, NULL));
    return cost_since(start);
}

static cost read_small(void *sandbox)
{
    moor_file_content *content;
    cost start = cost_so_far();
    must(moor_sandbox_read_file(sandbox, "small/0", NULL, &content));
    expect(content->data_size == 5, "read_file");
    moor_file_content_free(content);
    return cost_since(start);
}

static cost stat_small(void *sandbox)
{
    moor_file_info *info;
    cost start = cost_so_far();
    must(moor_sandbox_stat(sandbox, "small/0", NULL, &info));
    expect(info->size == 5, "stat");
    moor_file_info_free(info);
    return cost_since(start);
}

static int count_file(const moor_file_info *info, void *count)
{
    (void)info;
    ++*(int *)count;
    return 0;
}

static cost list_small(void *sandbox)
{
    int count = 0;
    cost start = cost_so_far();
    must(moor_sandbox_list_files(sandbox, count_file, &count,
                                 MOOR_INIT(moor_list_files_options, .path = "small")));
    expect(count == 10, "list_files");
    return cost_since(start);
}

static cost spawn_and_wait(moor_sandbox *sandbox, const char *const *argv)
{
    moor_process *process;
    moor_process_info *info;
    cost start = cost_so_far();
    must(moor_sandbox_spawn(sandbox, argv, NULL, &process));
    must(moor_process_wait(process, NULL, &info));
    expect(!info->exit_code, "wait");
    moor_process_info_free(info);
    moor_process_close(process);
    return cost_since(start);
}

static cost spawn_true(void *sandbox)
{
    return spawn_and_wait(sandbox, MOOR_LIST("true"));
}

static cost notice_end(void *sandbox)
{
    cost taken = spawn_and_wait(sandbox, MOOR_LIST("sh", "sleeper"));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    moor_file_content *ended;
    must(moor_sandbox_read_file(sandbox, "ended", NULL, &ended));
    taken.wall = (double)now.tv_sec + (double)now.tv_nsec / 1e9 - strtod(ended->data, NULL);
    moor_file_content_free(ended);
    return taken;
}

static cost run_cell(void *sandbox)
{
    moor_code_result *result;
    cost start = cost_so_far();
    must(moor_sandbox_run_code(sandbox, MOOR_LANGUAGE_PYTHON, "1 + 1", NULL, &result));
    expect(!strcmp(result->value, "2"), "run_code");
    moor_code_result_free(result);
    return cost_since(start);
}

cost take_turn(void *session)
{
    moor_turn *turn;
    moor_result *result;
    cost start = cost_so_far();
    must(moor_session_prompt(session, "say hello", NULL, &turn));
    must(moor_turn_result(turn, NULL, &result));
    expect(result->status == MOOR_TURN_COMPLETED && !strcmp(result->text, "hello"), "the agent");
    moor_result_free(result);
    moor_turn_close(turn);
    return cost_since(start);
}

static const struct {
    const char *name;
    cost (*step)(void *subject);
} calls[] = {
    {"exec", exec_true},  {"write", write_small}, {"read", read_small},
    {"stat", stat_small}, {"list", list_small},   {"spawn", spawn_true},
    {"code", run_cell},   {"notice", notice_end}, {"turn", take_turn},
};

bool bench_call(const char *name, long count)
{
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strcmp(calls[i].name, name) != 0)
            continue;
        moor_sandbox *sandbox = open_sandbox(open_client(NULL));
        moor_session *session = calls[i].step == take_turn ? open_session(sandbox) : NULL;
        void *subject = session ? (void *)session : sandbox;
        for (long warmed = 0; warmed < count / 10; warmed++)
            calls[i].step(subject);
        repeat(count, calls[i].step, subject);
        moor_session_close(session);
        return true;
    }
    return false;
}
