#include <fcntl.h>
#include <unistd.h>

#include "io/pool.h"
#include "support.h"

static char trail[8];

static void leave_mark(void *mark)
{
    trail[strlen(trail)] = *(char *)mark;
}

TASK_TEST(scope, deferred_work_runs_last_first_when_its_owner_ends)
{
    mr_arena *owner = NULL;
    {
        MR_SCOPE;
        mr_defer(leave_mark, "a");
        mr_defer(leave_mark, "b");
        MR_WITHIN(&owner);
        mr_defer(leave_mark, "c");
    }
    CHECK_TEXT(trail, "ba");
    mr_arena_free(owner);
    CHECK_TEXT(trail, "bac");
    return 0;
}

static int ask_for_too_much(void *fd)
{
    MR_SCOPE;
    mr_defer(leave_mark, "a");
    *(int *)fd = *mr_own_fd(open("/dev/null", O_RDONLY));
    MR_SCOPE;
    mr_defer(leave_mark, "b");
    mr_buf_reserve(mr_buf_new(), SIZE_MAX / 2);
    return 0;
}

TASK_TEST(scope, a_failed_allocation_releases_everything_and_is_an_error)
{
    int fd = -1;
    CHECK_FAILS(mr_protect(ask_for_too_much, &fd), MOOR_NO_MEMORY, "out of memory");
    CHECK(fd >= 0 && fcntl(fd, F_GETFD) < 0);
    CHECK_FAILS(mr_offload(ask_for_too_much, &fd), MOOR_NO_MEMORY, "out of memory");
    CHECK_FAILS(mr_task_join(mr_task_fork(ask_for_too_much, &fd)), MOOR_NO_MEMORY, "memory");
    CHECK_TEXT(trail, "bababa");
    return 0;
}

TASK_TEST(scope, allocations_are_aligned_and_do_not_overlap)
{
    enum { COUNT = 200, STEP = 211 };
    unsigned char *blocks[COUNT];
    for (size_t i = 1; i < COUNT; i++)
        blocks[i] = memset(mr_alloc(i * STEP), (int)i, i * STEP);
    for (size_t i = 1; i < COUNT; i++)
        CHECK((uintptr_t)blocks[i] % _Alignof(max_align_t) == 0 && blocks[i][0] == i &&
              blocks[i][i * STEP - 1] == i);
    return 0;
}

TASK_TEST(scope, a_long_explanation_leaves_room_for_the_cause)
{
    const char *long_text = memset(mr_alloc(5001), 'x', 5000);
    mr_fail(MOOR_IO, "the cause");
    CHECK_FAILS(mr_explain("%s", long_text), MOOR_IO, "x: the cause");
    mr_with_stderr(mr_format("%s end", long_text), 5004);
    CHECK(strlen(mr_failed()->err) == MR_STDERR_MAX && strstr(mr_failed()->err, " end"));
    return 0;
}
