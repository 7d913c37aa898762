/*
 * Runs the unit tests under ThreadSanitizer, where Criterion's own runner cannot start: it maps
 * memory at addresses that the sanitizer reserves. Each test gets a forked process, and the
 * functions by which a test talks to that runner are replaced.
 */
#include <criterion/criterion.h>
#include <criterion/internal/ordered-set.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TEST_SECONDS = 300 };

static jmp_buf test_end;
static _Atomic bool test_failed;
static const struct criterion_test_extra_data *suite_data, *test_data;

static void call_if_set(void (*function)(void))
{
    if (function)
        function();
}

void criterion_internal_test_setup(void)
{
    call_if_set(suite_data ? suite_data->init : NULL);
    call_if_set(test_data->init);
}

void criterion_internal_test_main(void (*body)(void))
{
    if (!setjmp(test_end))
        body();
}

void criterion_internal_test_teardown(void)
{
    call_if_set(test_data->fini);
    call_if_set(suite_data ? suite_data->fini : NULL);
}

void criterion_send_assert(struct criterion_assert_stats *stats)
{
    fprintf(stderr, "%s:%u: %s\n", stats->file, stats->line, stats->message);
    test_failed = true;
}

void criterion_abort_test(void)
{
    longjmp(test_end, 1);
}

void cri_asserts_passed_incr(void)
{
}

static bool passes(const struct criterion_suite *suite, const struct criterion_test *test)
{
    pid_t child = fork();
    if (child == 0) {
        suite_data = suite->data;
        test_data = test->data;
        alarm(TEST_SECONDS);
        test->test();
        exit(test_failed);
    }
    int status;
    bool passed = child > 0 && waitpid(child, &status, 0) == child && status == 0;
    fprintf(stderr, "%s %s/%s\n", passed ? "ok" : "FAILED", suite->name, test->name);
    return passed;
}

/* An argument keeps to the suites that have it in their name. */
int main(int argc, char **argv)
{
    bool all_passed = true;
    struct criterion_test_set *everything = criterion_initialize();
    FOREACH_SET (struct criterion_suite_set *set, everything->suites)
        FOREACH_SET (struct criterion_test *test, set->tests)
            if (argc < 2 || strstr(set->suite.name, argv[1]))
                all_passed &= passes(&set->suite, test);
    return !all_passed;
}
