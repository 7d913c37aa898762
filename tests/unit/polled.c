/* What is particular to commands on a polled provider. The kit checks what all providers share. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "guest/script.h"
#include "plain_provider.h"

/* The command that looks has a folder too. */
static void expect_nothing_left(moor_sandbox *sandbox)
{
    expect_shell(sandbox,
                 "ls ../../state | grep -c process-\n"
                 "for try in 1 2 3 4 5 6 7 8 9; do\n"
                 "  trees=$(for file in $(grep -ls \"PLAIN_BOX=.*${PLAIN_BOX##* }\" "
                 "/proc/[0-9]*/environ); do\n"
                 "    tr '\\0' '\\n' <$file; done | grep ^MOORAGE_TREE= | sort -u | wc -l)\n"
                 "  [ $trees = 1 ] && break || sleep 0.5\n"
                 "done; echo $trees",
                 "1\n1\n");
}

static moor_error *shell(moor_sandbox *sandbox, const char *text, const moor_exec_options *options)
{
    return moor_sandbox_exec(sandbox, MOOR_LIST("sh", "-c", text), options, NULL);
}

PLAIN_TEST(polled, a_quick_command_takes_three_calls)
{
    int fewest = 100; /* a busy machine adds polls */
    for (int try = 0; try < 50 && fewest > 3; try++) {
        plain.runs = 0;
        expect_shell(sandbox, "echo quick", "quick\n");
        fewest = plain.runs < fewest ? plain.runs : fewest;
    }
    cr_expect(fewest <= 3, "it took %d", fewest);
    expect_nothing_left(sandbox);
}

PLAIN_TEST(polled, polls_of_a_silent_command_back_off)
{
    plain.runs = 0;
    OK(shell(sandbox, "sleep 2", NULL));
    cr_expect(plain.runs < 40, "it took %d calls", (int)plain.runs);
}

PLAIN_TEST(polled, nothing_of_the_users_is_in_argv_or_a_file)
{
    static char word[50000];
    memset(word, 'w', sizeof word - 1);
    moor_exec_result *result;
    OK(moor_sandbox_exec(
        sandbox,
        MOOR_LIST("sh", "-c", "find ../.. -type f -exec grep -l \"$KEY\" {} +; echo ${#0}", word),
        MOOR_INIT(moor_exec_options, .env = MOOR_LIST("KEY=" PLAIN_SECRET)), &result));
    cr_expect_str_eq(result->out, "49999\n");
    cr_expect(!plain.saw_secret);
    cr_expect(plain.longest_word < 4096);
    moor_exec_result_free(result);
}

PLAIN_TEST(polled, stdin_can_be_opened_by_name)
{
    moor_exec_result *result;
    OK(moor_sandbox_exec(sandbox, MOOR_LIST("sh", "-c", "sleep 0.3; cat /dev/stdin"),
                         MOOR_INIT(moor_exec_options, .input = "in", .input_size = 2), &result));
    cr_expect_str_eq(result->out, "in");
    moor_exec_result_free(result);
}

PLAIN_TEST(polled, a_killed_supervisor_is_an_error)
{
    expect_error(shell(sandbox, "kill -9 $PPID; sleep 600", NULL), MOOR_UNAVAILABLE, "supervisor");
    expect_nothing_left(sandbox);
}

PLAIN_TEST(polled, a_command_that_deletes_its_files_is_killed)
{
    expect_error(shell(sandbox, "sleep 0.2; mv ../../state/process-* .; sleep 600", NULL),
                 MOOR_UNAVAILABLE, "gone");
    expect_nothing_left(sandbox);
}

static int begin_outage(const moor_output *output, void *text)
{
    if (!*(char *)text)
        plain.outage = 3;
    strncat(text, output->data, output->data_size);
    return 0;
}

PLAIN_TEST(polled, polls_ride_out_an_outage_but_a_start_is_not_repeated)
{
    char text[16] = "";
    OK(shell(sandbox, "echo a; sleep 1; echo b",
             MOOR_INIT(moor_exec_options, .on_output = begin_outage, .payload = text)));
    cr_expect_str_eq(text, "a\nb\n");
    plain.outage = 1;
    expect_error(shell(sandbox, "true", NULL), MOOR_UNAVAILABLE, "the service is down");
}

static int kill_next_polls(const moor_output *output, void *text)
{
    if (!*(char *)text)
        plain.killed = 2;
    strncat(text, output->data, output->data_size);
    return 0;
}

PLAIN_TEST(polled, a_poll_that_is_killed_is_repeated)
{
    char text[16] = "";
    OK(shell(sandbox, "echo a; sleep 1; echo b",
             MOOR_INIT(moor_exec_options, .on_output = kill_next_polls, .payload = text)));
    cr_expect_str_eq(text, "a\nb\n");
}

PLAIN_TEST(polled, a_folder_is_copied_in)
{
    char folder[128];
    snprintf(folder, sizeof folder, "%s/source", plain.root);
    expect_shell(sandbox,
                 "cd \"$PLAIN_BOX/..\" && mkdir -p source/sub && seq 400000 >'source/sub/a b'", "");
    moor_sandbox *copy;
    OK(moor_client_create_sandbox(
        client, MOOR_INIT(moor_sandbox_options, .provider = "plain", .copy = folder), &copy));
    expect_shell(copy, "seq 400000 | cmp - 'sub/a b' && echo same", "same\n");
    moor_sandbox_close(copy);
}

PLAIN_TEST(polled, vanished_files_are_an_error)
{
    expect_error(shell(sandbox, "sleep 0.2; mv ../../state ../../moved; sleep 600", NULL),
                 MOOR_UNAVAILABLE, "gone");
    expect_error(shell(sandbox, "true", NULL), MOOR_NOT_FOUND, "gone");
}

PLAIN_TEST(polled, a_vanished_sandbox_is_an_error)
{
    moor_error *error =
        shell(sandbox, "sleep 0.2; mv \"$PLAIN_BOX\" \"$PLAIN_BOX.gone\"; sleep 600", NULL);
    cr_assert(error);
    cr_expect(error->code == MOOR_NOT_FOUND || error->code == MOOR_UNAVAILABLE, "%s",
              error->message);
    moor_error_free(error);
}

static int kill_supervised_tree(moor_sandbox *sandbox, const char *text)
{
    moor_exec_result *result;
    OK(moor_sandbox_exec(sandbox, MOOR_LIST("sh", "-c", text),
                         MOOR_INIT(moor_exec_options, .timeout = 0.7), &result));
    int exit_code = result->timed_out ? (int)result->exit_code : -1;
    moor_exec_result_free(result);
    return exit_code;
}

/* Each has a limit, so that a failure leaves nothing forking for ever. */
PLAIN_TEST(polled, a_kill_beats_a_forking_tree)
{
    cr_expect_eq(kill_supervised_tree(
                     sandbox,
                     "hop() { echo >>hops; [ $1 = 0 ] || hop $(($1 - 1)) & }\n"
                     "hop 900\n"
                     "for i in $(seq 300); do\n"
                     "  env -i \"PATH=$PATH\" setsid sh -c 'sleep 3; echo >>hops' & sleep 0.01\n"
                     "done; wait"),
                 137);
    expect_shell(sandbox, "a=$(wc -c <hops); sleep 3.2; echo $(($(wc -c <hops) - a))", "0\n");
    expect_nothing_left(sandbox);
}

PLAIN_TEST(polled, a_kill_spares_other_commands_children)
{
    /* Its name makes its `stat` look as if it had a second line, and more fields. */
    expect_shell(sandbox,
                 "sh -c 'printf \"x\\n1 (y) S 1\" >/proc/$$/comm; sleep 600; :' & echo $! >pid",
                 "");
    cr_expect_eq(
        kill_supervised_tree(sandbox, "printf 'x\\n2 (y) Z 1' >/proc/$$/comm; sleep 600; :"), 137);
    expect_shell(sandbox, "grep -c '^State:.[SR]' /proc/$(cat pid)/status", "1\n");
}

PLAIN_TEST(polled, a_kill_spares_the_sessions_of_its_caller_and_of_strangers)
{
    char text[8192];
    snprintf(
        text, sizeof text, "kill_marked() {\n%s}\n%s", mr_sh_tree_kill,
        "export value=own-${PLAIN_BOX##* } note='echo $$ >$0; exec sleep 600'\n"
        "sh -c \"$note\" sibling &\n"
        "MOORAGE_TREE=$value sh -c \"$note\" marked &\n"
        "setsid sh -c 'MOORAGE_TREE=$value sh -c \"$note\" guest & eval \"$note\"' stranger &\n"
        "for name in sibling marked guest stranger; do\n"
        "  until grep -qs '^Name:.sleep' /proc/$(cat $name)/status; do sleep 0.05; done\n"
        "done\n"
        "kill_marked $value && for name in sibling marked guest stranger; do\n"
        "  ! grep -qs '^State:.[SR]' /proc/$(cat $name)/status || echo $name\n"
        "done");
    expect_shell(sandbox, text, "sibling\nstranger\n");
}

PLAIN_TEST(polled, an_early_deadline_leaves_nothing_running)
{
    for (int step = 1; step <= 8; step++)
        expect_error(
            shell(sandbox, "sleep 600", MOOR_INIT(moor_exec_options, .deadline = step * 0.003)),
            MOOR_DEADLINE, "deadline");
    expect_shell(sandbox, "rmdir ../../state/process-* 2>/dev/null", "");
    expect_nothing_left(sandbox);
}

static int measure_backlog(const moor_output *output, void *sandbox)
{
    (void)output;
    sleep(1);
    expect_shell(sandbox, "[ $(du -sk ../../state | cut -f1) -lt 65536 ] && echo bounded",
                 "bounded\n");
    return 1;
}

PLAIN_TEST(polled, a_slow_reader_pauses_the_command)
{
    expect_error(
        shell(sandbox, "head -c 500000000 /dev/zero",
              MOOR_INIT(moor_exec_options, .on_output = measure_backlog, .payload = sandbox)),
        MOOR_CANCELLED, "");
    expect_nothing_left(sandbox);
}

PLAIN_TEST(polled, only_another_client_connects_and_only_once)
{
    expect_shell(sandbox, "echo shared >file", "");
    cr_expect_eq(plain.connects, 0);

    moor_client *other = plain_client();
    moor_sandbox *same;
    OK(moor_client_sandbox(other, moor_sandbox_id(sandbox), NULL, &same));
    expect_shell(same, "cat file", "shared\n");
    expect_shell(same, "cat file", "shared\n");
    cr_expect_eq(plain.connects, 1);
    moor_sandbox_close(same);
    moor_client_close(other);
}
