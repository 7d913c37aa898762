/* Criterion leaks its timers in the process that starts the tests. Only the tests' are checked. */
#include <criterion/criterion.h>
#include <criterion/hooks.h>

static bool is_supervisor;

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    is_supervisor = true;
}

__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
    return is_supervisor;
}
