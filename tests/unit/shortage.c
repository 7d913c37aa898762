/* What is shared between calls must outlast one that runs out of memory. */
#include "provider/providers.h"
#include "store/store.h"
#include "support.h"

static _Thread_local bool is_short;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return is_short ? NULL : __real_calloc(count, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int watch_through_shortage(void *store)
{
    bool stale;
    mr_signal signal = {0};
    mr_store_watch(store, "log", &stale, &signal);
    is_short = true;
    MR_TRY(mr_sleep(250));
    is_short = false;
    mr_deadline(mr_now() + 5000);
    for (stale = false; !stale;)
        MR_TRY(mr_signal_wait(&signal, MR_NEVER));
    return 0;
}

TASK_TEST(shortage, a_store_is_still_watched)
{
    mr_store *store;
    MR_TRY(mr_store_open(NULL, NULL, &(moor_store_driver){sizeof(moor_store_driver)}, &store));
    int code = mr_scoped(watch_through_shortage, store);
    while (mr_tasks_cancel_all())
        MR_TRY(mr_sleep(1));
    return code;
}

static int connect_into_shortage(void *self, const moor_sandbox_ref *sandbox)
{
    (void)self, (void)sandbox;
    is_short = true;
    return 0;
}

static int refuse_to_run(void *self, const moor_command *command, moor_command_result *result)
{
    (void)self, (void)command, (void)result;
    return mr_fail(MOOR_DENIED, "it got this far");
}

static int run_true(void *arg)
{
    const mr_box *box = arg;
    mr_command command = {.argv = MOOR_LIST("true"), .cwd = "/"};
    return box->provider->run(box, &command, (mr_bytes){0}, &(moor_exec_result){0});
}

TASK_TEST(shortage, nobody_waits_for_a_connection_that_was_made)
{
    moor_provider methods = {.connect = connect_into_shortage, .run = refuse_to_run};
    mr_provider *provider = mr_plugin_provider("short", &methods);
    mr_deadline(mr_now() + 5000);
    for (int i = 0; i < 20; i++) {
        mr_box box = {provider, mr_random_id(), &(moor_sandbox_layout){.home = "/"}};
        mr_scoped(run_true, &box);
        is_short = false;
        CHECK_FAILS(run_true(&box), MOOR_DENIED, "this far");
    }
    return 0;
}
