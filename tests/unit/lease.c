#include "store/lease.h"

#include <unistd.h>

#include "io/child.h"
#include "support.h"

typedef struct {
    mr_store *store;
    int inside, visits;
} guarded_work;

static int work_under_lease(void *arg)
{
    guarded_work *work = arg;
    MR_TRY(mr_lease_hold(work->store, "job"));
    CHECK(++work->inside == 1);
    MR_TRY(mr_sleep(30));
    work->inside--;
    work->visits++;
    return 0;
}

static int hold_within(mr_store *store, const char *name, int64_t milliseconds)
{
    MR_SCOPE;
    mr_deadline(mr_now() + milliseconds);
    return mr_lease_hold(store, name);
}

static int load_lease(mr_store *store, moor_record *record, const mr_json **data)
{
    MR_TRY(mr_store_get(store, "lease", "job", record));
    return mr_json_parse(mr_text(record->data), data);
}

/* Writes the lease as another host would. A NULL machine is this one. */
static int give_lease_to(mr_store *store, const char *machine, int64_t pid, int64_t lasting)
{
    MR_SCOPE;
    moor_record record;
    const mr_json *ours;
    MR_TRY(mr_lease_hold(store, "job"));
    MR_TRY(load_lease(store, &record, &ours));
    const char *data =
        mr_json_format("{'token':'theirs','machine':%s,'pid':%d,'expires':%d}",
                       machine ? machine : mr_json_string(mr_json_get(ours, "machine")), pid,
                       mr_wall_time() + lasting);
    const moor_record_write *writes[] = {
        MOOR_INIT(moor_record_write, "lease", "job", record.version, record.version + 1, data),
        NULL};
    return mr_store_commit(store, &(moor_commit){.writes = writes});
}

static int64_t dead_pid(void)
{
    moor_exec_result result;
    return mr_child_run(MOOR_LIST("sh", "-c", "echo $$"), NULL, &result) ? 0 : atoll(result.out);
}

TASK_TEST(lease, holders_take_turns_and_leave_nothing)
{
    guarded_work work = {0};
    MR_TRY(mr_store_open(NULL, scratch_folder(), NULL, &work.store));
    MR_SCOPE;
    mr_task *tasks[5];
    for (size_t i = 0; i < MR_COUNT(tasks); i++)
        tasks[i] = mr_task_fork(work_under_lease, &work);
    for (size_t i = 0; i < MR_COUNT(tasks); i++)
        MR_TRY(mr_task_join(tasks[i]));
    moor_record record;
    MR_TRY(mr_store_get(work.store, "lease", "job", &record));
    CHECK(work.visits == 5 && record.version == 0);
    return 0;
}

TASK_TEST(lease, a_live_holder_is_waited_for_and_not_released_by_others)
{
    mr_store *store;
    MR_TRY(mr_store_open("memory:", NULL, NULL, &store));
    MR_TRY(give_lease_to(store, NULL, getpid(), 600000));
    CHECK_FAILS(hold_within(store, "job", 100), MOOR_DEADLINE, "");
    CHECK_FAILS(hold_within(store, "job", 100), MOOR_DEADLINE, "");
    return hold_within(store, "another job", 20000);
}

TASK_TEST(lease, a_dead_holder_loses_it_at_once_only_on_this_machine)
{
    mr_store *store;
    MR_TRY(mr_store_open("memory:", NULL, NULL, &store));
    MR_TRY(give_lease_to(store, NULL, dead_pid(), 600000));
    MR_TRY(hold_within(store, "job", 20000));
    MR_TRY(give_lease_to(store, "elsewhere", dead_pid(), 600000));
    CHECK_FAILS(hold_within(store, "job", 100), MOOR_DEADLINE, "");
    return 0;
}

TASK_TEST(lease, it_lapses_unless_it_is_renewed)
{
    mr_store *store;
    MR_TRY(mr_store_open("memory:", NULL, NULL, &store));
    MR_TRY(give_lease_to(store, "elsewhere", 1, 100));
    mr_deadline(mr_now() + 30000);
    MR_TRY(mr_lease_hold(store, "job"));

    moor_record record;
    const mr_json *first, *later;
    MR_TRY(load_lease(store, &record, &first));
    do {
        MR_TRY(mr_sleep(100));
        MR_TRY(load_lease(store, &record, &later));
    } while (mr_json_int(mr_json_get(later, "expires")) <=
             mr_json_int(mr_json_get(first, "expires")));
    return 0;
}
