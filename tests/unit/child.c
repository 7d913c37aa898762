#include "io/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/notify.h"
#include "support.h"

static moor_exec_result result;

static int shell(const char *script, const moor_exec_options *options)
{
    return mr_child_run(MOOR_LIST("sh", "-c", script), options, &result);
}

TASK_TEST(child, bytes_are_exact_both_ways)
{
    enum { SIZE = 3 << 20 };
    char *input = mr_alloc(SIZE);
    for (size_t i = 0; i < SIZE; i++)
        input[i] = (char)(i % 251);
    MR_TRY(shell("cat; echo oops >&2; exit 3",
                 &(moor_exec_options){.input = input, .input_size = SIZE}));
    CHECK(result.out_size == SIZE && memcmp(result.out, input, SIZE) == 0);
    CHECK_FAILS(mr_expect_success(&result, "it"), MOOR_COMMAND, "exit code 3");
    CHECK_TEXT(mr_failed()->err, "oops\n");

    MR_TRY(shell("true", &(moor_exec_options){.input = input, .input_size = SIZE}));
    return mr_expect_success(&result, "a command that reads nothing");
}

TASK_TEST(child, the_last_of_two_variables_counts)
{
    MR_TRY(mr_child_run(MOOR_LIST("printenv", "A", "HOME"),
                        &(moor_exec_options){.env = MOOR_LIST("A=1", "HOME=/h", "A=2")}, &result));
    CHECK_TEXT(result.out, "2\n/h\n");
    return 0;
}

TASK_TEST(child, it_gets_no_stray_descriptor_and_no_blocked_signal)
{
    int stray = *mr_own_fd(fcntl(0, F_DUPFD, 50));
    MR_TRY(shell(mr_format("[ ! -e /proc/$$/fd/%d ] && kill -TERM $$", stray), NULL));
    CHECK(result.signal == SIGTERM && result.exit_code == 128 + SIGTERM);
    CHECK_FAILS(mr_child_run(MOOR_LIST("/no/such/program"), NULL, &result), MOOR_NOT_FOUND,
                "/no/such/program");
    return 0;
}

TASK_TEST(child, a_background_child_does_not_hold_up_the_end)
{
    MR_TRY(shell("sleep 600 & echo $!", NULL));
    CHECK(atoi(result.out) > 1 && kill(atoi(result.out), SIGKILL) == 0);
    return 0;
}

/* The pipe ends only once the command and its background child have both gone. */
TASK_TEST(child, the_end_of_its_scope_kills_its_tree)
{
    int *ends[2];
    MR_TRY(mr_pipe(ends, 0));
    {
        MR_SCOPE;
        mr_child child = {.command.argv = MOOR_LIST("sh", "-c", "sleep 600 & echo; wait"),
                          .fds = ends[1],
                          .fd_count = 1};
        mr_process *process;
        MR_TRY(mr_child_start(&child, &process));
        MR_TRY(process->read(process, &(moor_output){0}));
    }
    mr_close(ends[1]);
    size_t size;
    MR_TRY(mr_read(*ends[0], &(char){0}, 1, &size));
    CHECK(size == 0);
    return 0;
}

static int discard_output(const moor_output *output, void *payload)
{
    (void)output, (void)payload;
    return 0;
}

TASK_TEST(child, endless_output_stops_neither_a_timeout_nor_a_deadline)
{
    MR_TRY(shell("yes", &(moor_exec_options){.timeout = 0.05, .on_output = discard_output}));
    CHECK(result.timed_out);
    mr_deadline(mr_now() + 50);
    CHECK_FAILS(shell("yes", &(moor_exec_options){.on_output = discard_output}), MOOR_DEADLINE, "");
    return 0;
}

TASK_TEST(files, a_tree_is_removed_without_following_its_links)
{
    const char *folder = scratch_folder();
    MR_TRY(
        shell("mkdir -p outside tree/a/locked && touch outside/kept tree/a/locked/file && "
              "ln -s ../../outside tree/a/link && ln -s outside link && mkfifo tree/fifo && "
              "chmod 0 tree/a/locked && chmod 500 outside",
              &(moor_exec_options){.cwd = folder}));
    MR_TRY(mr_expect_success(&result, "making the tree"));
    int *level = mr_own_fd(open(mr_format("%s/tree", folder), O_RDONLY));
    for (int depth = 0; depth < 1500; depth++) {
        CHECK(mkdirat(*level, "deep", 0700) == 0);
        int deeper = openat(*level, "deep", O_RDONLY);
        mr_close(level);
        *level = deeper;
    }

    MR_EACH (const char, name, MOOR_LIST("tree", "link", "missing"))
        MR_TRY(mr_remove_tree(mr_format("%s/%s", folder, name)));
    MR_TRY(shell("find . -mindepth 1; stat -c %a outside", &(moor_exec_options){.cwd = folder}));
    CHECK_TEXT(result.out, "./outside\n./outside/kept\n500\n");
    return 0;
}

TASK_TEST(files, a_write_is_noticed_and_a_read_is_limited)
{
    static mr_signal written;
    const char *path = mr_format("%s/file", scratch_folder());
    int fd = *mr_own_fd(open(path, O_WRONLY | O_CREAT, 0600));
    bool noticed = mr_notify(fd, &written);
    MR_TRY(mr_write(fd, mr_text("12345")));
    while (noticed && !written.count)
        MR_TRY(mr_signal_wait(&written, MR_NEVER));

    mr_bytes content;
    CHECK_FAILS(mr_read_file(path, 4, &content), MOOR_LIMIT, "larger than 4");
    MR_TRY(mr_read_file(path, 5, &content));
    CHECK_TEXT(content.data, "12345");
    return 0;
}
