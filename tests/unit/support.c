#include "support.h"

#include <semaphore.h>
#include <sodium.h>
#include <stdlib.h>

#include "io/fd.h"

typedef struct {
    mr_action start;
    mr_job body;
    void *arg;
    sem_t ended;
    mr_failure failure;
} task_test;

static int run_body(void *arg)
{
    task_test *test = arg;
    return test->body(test->arg);
}

static void body_ended(void *arg, const mr_failure *failure)
{
    task_test *test = arg;
    if (failure)
        test->failure = *failure;
    sem_post(&test->ended);
}

static void start_body(mr_action *action)
{
    if (!mr_task_start(run_body, MR_OWNER(action, task_test, start), body_ended))
        abort();
}

static int run_on_loop(void *arg)
{
    task_test *test = arg;
    mr_loop *loop;
    MR_TRY(mr_loop_start(&loop));
    mr_loop_post(loop, &test->start);
    sem_wait(&test->ended);
    mr_loop_stop(loop);
    mr_loop_free(loop);
    return 0;
}

void run_in_task(mr_job body, void *arg)
{
    task_test test = {.start.run = start_body, .body = body, .arg = arg};
    cr_assert(sodium_init() >= 0);
    sem_init(&test.ended, 0, 0);
    mr_enter(run_on_loop, &test, &test.failure);
    cr_assert(test.failure.code == 0, "%s %s", test.failure.message, test.failure.err);
}

int check_text(const char *actual, const char *expected, const char *file, int line)
{
    if (mr_equal(actual, expected))
        return 0;
    return mr_fail(MOOR_INVALID, "%s:%d: got \"%s\", not \"%s\"", file, line,
                   actual ? actual : "(NULL)", expected ? expected : "(NULL)");
}

int check_failure(int actual, int expected, const char *words, const char *file, int line)
{
    if (actual == expected && strstr(mr_failed()->message, words))
        return 0;
    return mr_fail(MOOR_INVALID, "%s:%d: got code %d (%s), not %d with \"%s\"", file, line, actual,
                   actual ? mr_failed()->message : "success", expected, words);
}

static int remove_scratch(void *folder)
{
    return mr_remove_tree(folder);
}

static void release_scratch(void *folder)
{
    mr_scoped(remove_scratch, folder);
}

const char *scratch_folder(void)
{
    char *folder = mkdtemp(mr_strdup(P_tmpdir "/moorage-unit-XXXXXX"));
    if (!folder)
        abort();
    mr_defer(release_scratch, folder);
    return folder;
}
