/* Resident shells, with children of the test for connections. */
#include "provider/remote/resident.h"

#include <signal.h>
#include <stdlib.h>

#include "io/child.h"
#include "provider/remote/round_trip.h"
#include "support.h"

static int connections_made, connections_open;

static void count_closed(void *unused)
{
    (void)unused;
    connections_open--;
}

static int connect_child(const mr_box *box, const char *const *argv, mr_process **out)
{
    (void)box;
    connections_made++;
    connections_open++;
    mr_defer(count_closed, NULL);
    /* The process is the shell alone, as a service's connection is. */
    return mr_child_start(&(mr_child){{argv, .has_input = true}, .spares_group = true}, out);
}

static mr_remote machine = {.connect = connect_child};
static const mr_box first_box = {&machine.provider, "first"};

static int ask(const char *text, const char *argument, mr_bytes *output)
{
    return mr_remote_ask(&first_box, &(mr_script){"asking", text, MOOR_LIST(argument)}, output);
}

static int close_client(void)
{
    while (mr_tasks_cancel_all())
        MR_TRY(mr_sleep(1));
    CHECK(connections_open == 0);
    return 0;
}

TASK_TEST(resident, one_shell_serves_scripts_that_cannot_harm_it)
{
    mr_bytes said;
    MR_TRY(ask("left=over; cd /tmp; exec >/dev/null; exit 0", "", NULL));
    CHECK_FAILS(ask("if", "", NULL), MOOR_COMMAND, "exit code 2");
    MR_TRY(ask("cat; printf %s \"$left$PWD$1\"", "'\n$(exit)\\", &said));
    CHECK_TEXT(said.data, "/'\n$(exit)\\");
    CHECK(connections_made == 1);
    return close_client();
}

TASK_TEST(resident, input_of_any_bytes_and_size_is_exact)
{
    for (size_t size = MR_RESIDENT_INPUT_MAX; size <= MR_RESIDENT_INPUT_MAX + 1; size++) {
        char *data = mr_alloc(size);
        for (size_t i = 0; i < size; i++)
            data[i] = (char)('-' + i + i / 256 * i);
        mr_bytes said;
        MR_TRY(
            mr_remote_ask(&first_box, &(mr_script){"copying", "cat", NULL, {data, size}}, &said));
        CHECK(said.size == size && memcmp(said.data, data, size) == 0);
    }
    return close_client();
}

TASK_TEST(resident, a_frozen_or_dead_shell_is_replaced_and_the_script_runs_once)
{
    const char *file = mr_format("%s/runs", scratch_folder());
    mr_bytes said;
    MR_TRY(ask("echo $$", "", &said));
    kill((pid_t)strtol(said.data, NULL, 10), SIGSTOP);
    MR_TRY(ask("printf a >>\"$1\"; echo $$", file, &said));
    kill((pid_t)strtol(said.data, NULL, 10), SIGKILL);
    MR_TRY(ask("printf b >>\"$1\"", file, NULL));
    CHECK_FAILS(ask("printf c >>\"$1\"; kill -KILL $$", file, NULL), MOOR_UNAVAILABLE, "ended");
    MR_TRY(ask("cat \"$1\"", file, &said));
    CHECK_TEXT(said.data, "abc");
    CHECK(connections_made == 4 && connections_open == 1);
    return close_client();
}

static int await_file(void *file)
{
    return ask("while [ -d \"${1%/*}\" ] && [ ! -e \"$1\" ]; do sleep 0.01; done", file, NULL);
}

static int await_file_briefly(void *file)
{
    mr_deadline(mr_now() + 50);
    return await_file(file);
}

TASK_TEST(resident, a_slow_script_holds_up_neither_another_nor_its_deadline)
{
    char *file = mr_format("%s/go", scratch_folder());
    MR_TRY(ask(":", "", NULL));
    CHECK(mr_scoped(await_file_briefly, file) == MOOR_DEADLINE && connections_open == 0);
    mr_task *slow[4];
    for (size_t i = 0; i < MR_COUNT(slow); i++)
        slow[i] = mr_task_fork(await_file, file);
    MR_TRY(mr_yield());
    MR_TRY(ask(": >\"$1\"", file, NULL));
    for (size_t i = 0; i < MR_COUNT(slow); i++)
        MR_TRY(mr_task_join(slow[i]));
    CHECK(connections_open == 2);
    mr_resident_close(&first_box);
    CHECK(connections_open == 0);
    return close_client();
}

TASK_TEST(resident, each_sandbox_has_its_own_and_only_so_many_stay)
{
    for (int i = 1; i <= 40; i++) {
        mr_box box = {&machine.provider, mr_format("%d", i)};
        MR_TRY(mr_remote_ask(&box, &(mr_script){"asking", ":"}, NULL));
        CHECK(connections_made == i && connections_open == MR_MIN(i, 32));
    }
    return close_client();
}
