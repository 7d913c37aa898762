/* Tests whose body runs as the core does: in a task, with a scope. */
#ifndef TESTS_UNIT_SUPPORT_H
#define TESTS_UNIT_SUPPORT_H

#include <criterion/criterion.h>

#include "base/types_gen.h"
#include "io/task.h"

/* Runs `body` on a new loop, and fails the test if it fails. */
void run_in_task(mr_job body, void *arg);

/* The body returns 0, so that it can use MR_TRY and CHECK. */
#define TASK_TEST(suite, name)                                                                     \
    static int suite##_##name##_body(void *unused);                                                \
    Test(suite, name, .timeout = 60)                                                               \
    {                                                                                              \
        run_in_task(suite##_##name##_body, NULL);                                                  \
    }                                                                                              \
    static int suite##_##name##_body(void *unused __attribute__((unused)))

/* Criterion's own assertions jump to the main thread's stack, which a task must not do. */
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return mr_fail(MOOR_INVALID, "%s:%d: %s", __FILE__, __LINE__, #condition);             \
    } while (0)

#define CHECK_TEXT(actual, expected) MR_TRY(check_text(actual, expected, __FILE__, __LINE__))

/* The call fails with this code, and with these words in its message. */
#define CHECK_FAILS(call, code, words) MR_TRY(check_failure(call, code, words, __FILE__, __LINE__))

int check_text(const char *actual, const char *expected, const char *file, int line);
int check_failure(int actual, int expected, const char *words, const char *file, int line);

/* A new folder, removed when the scope ends. */
const char *scratch_folder(void);

#endif
