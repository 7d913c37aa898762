/* Sessions on a provider that only runs commands: the journal's shell path, end to end. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plain_provider.h"

/* The agent is built beside this program. It keeps what it hears in the workspace. */
static const char *agent_command(void)
{
    static char command[PATH_MAX + 64];
    char self[PATH_MAX] = "";
    cr_assert(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    *strrchr(self, '/') = '\0';
    snprintf(command, sizeof command, "'%s/scripted-agent' --log heard", self);
    return command;
}

static moor_session *start_session(moor_sandbox *sandbox)
{
    moor_session *session;
    OK(moor_sandbox_create_session(sandbox,
                                   MOOR_INIT(moor_session_options, .id = "s",
                                             .agent_command = agent_command(),
                                             .secrets = MOOR_LIST("KEY=" PLAIN_SECRET)),
                                   &session));
    return session;
}

static moor_turn *begin_turn(moor_session *session, const char *id, const char *script)
{
    moor_turn *turn;
    OK(moor_session_prompt(session, script, MOOR_INIT(moor_prompt_options, .turn_id = id), &turn));
    return turn;
}

static moor_result *await_turn(moor_turn *turn, moor_turn_status status)
{
    moor_result *result;
    OK(moor_turn_result(turn,
                        MOOR_INIT(moor_result_options, .deadline = 120,
                                  .until_waiting = status == MOOR_TURN_WAITING),
                        &result));
    cr_assert_eq(result->status, status, "%.2000s", moor_result_to_json(result));
    return result;
}

static void expect_reply(moor_turn *turn, const char *text)
{
    moor_result *result = await_turn(turn, MOOR_TURN_COMPLETED);
    cr_expect_str_eq(result->text, text, "it said \"%s\"", result->text);
    moor_result_free(result);
    moor_turn_close(turn);
}

static void expect_failure(moor_turn *turn, const char *words, const char *err)
{
    moor_result *result = await_turn(turn, MOOR_TURN_FAILED);
    const moor_error *error = result->error;
    cr_expect(strstr(error->message, words), "%s", error->message);
    cr_expect(!err || (error->err && strstr(error->err, err)), "%s", error->message);
    moor_result_free(result);
    moor_turn_close(turn);
}

static void expect_no_processes(moor_sandbox *sandbox)
{
    expect_shell(sandbox,
                 "others() { for file in $(grep -ls \"PLAIN_BOX=.*${PLAIN_BOX##* }\" "
                 "/proc/[0-9]*/environ); do\n"
                 "  grep -q \"$MOORAGE_TREE\" $file || tr '\\0' ' ' <${file%/*}/cmdline; done; }\n"
                 "for try in 1 2 3 4 5 6 7 8 9; do\n"
                 "  left=$(others); [ -z \"$left\" ] && break; sleep 0.5\n"
                 "done; printf %s \"$left\"",
                 "");
}

PLAIN_TEST(polled_sessions, turns_share_one_agent)
{
    moor_session *session = start_session(sandbox);
    expect_reply(begin_turn(session, "1", "remember é; count 3 20"), "0 1 2 ");
    expect_reply(begin_turn(session, "2", "raw noise; recall; sh printf %s ${#KEY}"), "é17");
    cr_expect(!plain.saw_secret);
    OK(moor_session_delete(session, NULL));
    expect_no_processes(sandbox);
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, a_request_is_answered_and_a_turn_cancelled)
{
    moor_session *session = start_session(sandbox);
    moor_turn *turn = begin_turn(session, "1", "ask Edit");
    moor_result_free(await_turn(turn, MOOR_TURN_WAITING));
    OK(moor_session_answer(session, 0,
                           MOOR_INIT(moor_answer_options, .decision = MOOR_DECISION_ALLOW)));
    expect_reply(turn, "[yes]");

    turn = begin_turn(session, "2", "hang");
    OK(moor_session_cancel(session, NULL, NULL));
    moor_result_free(await_turn(turn, MOOR_TURN_CANCELLED));
    moor_turn_close(turn);
    expect_reply(begin_turn(session, "3", "say again"), "again");
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, a_crash_gives_its_stderr_though_a_child_holds_the_output)
{
    moor_session *session = start_session(sandbox);
    expect_failure(begin_turn(session, "1", "child; stderr out of cheese; crash 7"), "7",
                   "out of cheese");
    OK(moor_session_delete(session, NULL));
    expect_no_processes(sandbox);
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, a_killed_supervisor_fails_the_turn)
{
    moor_session *session = start_session(sandbox);
    expect_failure(begin_turn(session, "1", "sh kill -9 0"), "killed", NULL);
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, a_replaced_journal_fails_the_turn)
{
    static const char script[] =
        "sh j=$(find \"$PLAIN_BOX/state\" -name '*.ndjson') && "
        "cp \"$j\" \"$j.new\" && mv \"$j.new\" \"$j\"; hang";
    moor_session *session = start_session(sandbox);
    expect_failure(begin_turn(session, "1", script), "replaced", NULL);
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, a_vanished_sandbox_fails_the_turn)
{
    moor_session *session = start_session(sandbox);
    expect_failure(
        begin_turn(session, "1", "sleep 1000; sh mv \"$PLAIN_BOX\" \"$PLAIN_BOX.gone\"; hang"), "",
        NULL);
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, a_burst_and_large_messages_arrive_whole)
{
    enum { BURST = 20000, BIG = 6000000, PROMPT = 3000000 };
    moor_session *session = start_session(sandbox);
    moor_turn *turn = begin_turn(session, "1", "burst 20000; big 6000000");
    moor_result *result = await_turn(turn, MOOR_TURN_COMPLETED);
    char *at = (char *)result->text;
    for (long i = 0; i < BURST; i++) {
        at += strcspn(at, "0123456789");
        if (strtol(at, &at, 10) != i)
            cr_assert_fail("chunk %ld is missing", i);
    }
    cr_expect(strspn(result->text + result->text_size - BIG, "x") == BIG);
    moor_result_free(result);
    moor_turn_close(turn);

    static char prompt[PROMPT + 1];
    expect_reply(begin_turn(session, "2", memset(prompt, 'p', PROMPT)), prompt);
    cr_expect(plain.largest_input < PROMPT / 2);
    moor_session_close(session);
}

PLAIN_TEST(polled_sessions, another_client_finishes_the_turn)
{
    moor_client *first = plain_client();
    moor_sandbox *same;
    OK(moor_client_sandbox(first, moor_sandbox_id(sandbox), NULL, &same));
    moor_session *session = start_session(same);
    moor_turn_close(begin_turn(session, "1", "count 5 100; ask Edit; say done"));
    moor_session_close(session);
    moor_sandbox_close(same);
    moor_client_close(first);

    moor_turn *turn;
    OK(moor_client_attach(client, "s",
                          MOOR_INIT(moor_attach_options, .permissions = MOOR_PERMISSIONS_ALLOW),
                          &session));
    OK(moor_session_turn(session, "1", &turn));
    expect_reply(turn, "0 1 2 3 4 [yes]done");
    OK(moor_session_delete(session, NULL));
    expect_no_processes(sandbox);
    moor_session_close(session);
}

static moor_decision allow_request(const moor_request *request, void *payload)
{
    (void)request, (void)payload;
    return MOOR_DECISION_ALLOW;
}

typedef struct {
    pthread_t thread;
    moor_client *client;
    moor_sandbox *sandbox;
    const char *command;
    moor_error *error;
    moor_result *result;
} racing_host;

static void *race(void *arg)
{
    racing_host *host = arg;
    moor_session *session = NULL;
    moor_turn *turn = NULL;
    host->error = moor_sandbox_create_session(
        host->sandbox, MOOR_INIT(moor_session_options, .id = "s", .agent_command = host->command),
        &session);
    if (!host->error)
        host->error = moor_session_prompt(session, "ask A; count 3 50; ask B; ask C",
                                          MOOR_INIT(moor_prompt_options, .turn_id = "1"), &turn);
    if (!host->error)
        host->error = moor_turn_result(
            turn, MOOR_INIT(moor_result_options, .deadline = 120, .on_request = allow_request),
            &host->result);
    moor_turn_close(turn);
    moor_session_close(session);
    return NULL;
}

static racing_host open_host(const char *sandbox)
{
    racing_host host = {.client = plain_client(), .command = agent_command()};
    OK(moor_client_sandbox(host.client, sandbox, NULL, &host.sandbox));
    return host;
}

static void expect_won(racing_host *host)
{
    OK(host->error);
    cr_expect_str_eq(host->result->text, "[yes]0 1 2 [yes][yes]");
    expect_shell(host->sandbox,
                 "for word in initialize session/prompt optionId; do grep -c $word heard; done",
                 "1\n1\n3\n");
    moor_result_free(host->result);
    moor_sandbox_close(host->sandbox);
    moor_client_close(host->client);
}

PLAIN_TEST(polled_sessions, racing_hosts_say_everything_once)
{
    racing_host hosts[3];
    for (int i = 0; i < 3; i++)
        hosts[i] = open_host(moor_sandbox_id(sandbox));
    for (int i = 0; i < 3; i++)
        pthread_create(&hosts[i].thread, NULL, race, &hosts[i]);
    for (int i = 0; i < 3; i++) {
        pthread_join(hosts[i].thread, NULL);
        expect_won(&hosts[i]);
    }
}

/* Each host lives for a few calls of the provider, and dies at some moment of the next. */
static void kill_a_host(const char *sandbox, unsigned *seed)
{
    int calls = rand_r(seed) % 8, microseconds = rand_r(seed) % 6000;
    pid_t pid = fork();
    cr_assert(pid >= 0);
    if (pid > 0) {
        waitpid(pid, NULL, 0);
        return;
    }
    racing_host host = open_host(sandbox);
    calls += plain.runs;
    pthread_create(&host.thread, NULL, race, &host);
    while (plain.runs <= calls && pthread_tryjoin_np(host.thread, NULL) != 0)
        usleep(200);
    usleep(microseconds);
    raise(SIGKILL);
}

/* No client is open here during a fork, so that the child has no locks that it cannot take. */
static void survive_killed_hosts(plain_flavour flavour)
{
    plain_begin(flavour);
    moor_client *client = plain_client();
    moor_sandbox *sandbox = plain_sandbox(client);
    char id[64];
    snprintf(id, sizeof id, "%s", moor_sandbox_id(sandbox));
    moor_sandbox_close(sandbox);
    moor_client_close(client);

    unsigned seed = 1 + flavour;
    for (int i = 0; i < 25; i++)
        kill_a_host(id, &seed);
    racing_host last = open_host(id);
    race(&last);
    expect_won(&last);
}

Test(polled_sessions_gnu, a_turn_outlives_killed_hosts, .fini = plain_end, .timeout = 240)
{
    survive_killed_hosts(GNU);
}

Test(polled_sessions_busybox, a_turn_outlives_killed_hosts, .fini = plain_end, .timeout = 240)
{
    survive_killed_hosts(BUSYBOX);
}
