#include "plain_provider.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

struct plain_machine plain;

/* Like a remote service, it waits until everything has let go of the command's output. */
static void exchange(struct pollfd ends[3], mr_bytes input, mr_buf *output[3])
{
    while (ends[1].fd >= 0 || ends[2].fd >= 0) {
        if (input.size == 0)
            mr_close(&ends[0].fd);
        if (poll(ends, 3, -1) < 0)
            continue;
        if (ends[0].revents) {
            ssize_t sent = send(ends[0].fd, input.data, input.size, MSG_NOSIGNAL | MSG_DONTWAIT);
            input = sent < 0 ? (mr_bytes){0} : (mr_bytes){input.data + sent, input.size - sent};
        }
        for (int i = 1; i < 3; i++) {
            if (!ends[i].revents)
                continue;
            ssize_t size = read(ends[i].fd, mr_buf_reserve(output[i], 65536), 65536);
            if (size > 0)
                mr_buf_resize(output[i], output[i]->size + size);
            else
                mr_close(&ends[i].fd);
        }
    }
    mr_close(&ends[0].fd);
}

static int execute(const char *const *argv, const char *const *env, mr_bytes input,
                   moor_command_result *result)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    struct pollfd ends[3];
    int pairs[3][2];
    for (int i = 0; i < 3; i++) {
        if (i ? pipe2(pairs[i], O_CLOEXEC)
              : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pairs[i]))
            abort();
        ends[i] = (struct pollfd){pairs[i][0], i ? POLLIN : POLLOUT};
        posix_spawn_file_actions_adddup2(&actions, pairs[i][1], i);
    }
    mr_list *words = mr_list_new();
    mr_list_add(words, "env");
    mr_list_extend(words, argv);
    pid_t pid;
    if (posix_spawnp(&pid, "env", &actions, NULL, mr_items(words), (char **)env))
        abort();
    posix_spawn_file_actions_destroy(&actions);
    for (int i = 0; i < 3; i++)
        close(pairs[i][1]);

    mr_buf *output[3] = {NULL, mr_buf_new(), mr_buf_new()};
    exchange(ends, input, output);
    int status;
    waitpid(pid, &status, 0);
    *result = *MOOR_INIT(moor_command_result,
                         WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         output[1]->data, output[1]->size, output[2]->data, output[2]->size);
    return 0;
}

static int on_host(const char *text, const char *folder)
{
    moor_command_result result;
    execute(MOOR_LIST("sh", "-c", text, "sh", folder), MOOR_LIST("PATH=/usr/bin:/bin"),
            (mr_bytes){0}, &result);
    return result.exit_code ? moor_plugin_fail(MOOR_IO, result.err) : 0;
}

static int wipe(void *folder)
{
    return on_host(
        "for try in 1 2 3; do\n"
        "  kill -9 $(grep -lsF \"PLAIN_BOX=$1\" /proc/[0-9]*/environ | cut -d/ -f3) || break\n"
        "done; rm -rf \"$1\"",
        folder);
}

static char *box_folder(const char *id)
{
    return mr_format("%s/it's a $box %s", plain.root, id);
}

static int plain_create(void *self, const moor_sandbox_spec *spec, moor_sandbox_layout *layout)
{
    (void)self;
    const char *folder = box_folder(spec->id);
    layout->reference = folder;
    layout->workspace = mr_format("%s/srv/app", folder);
    layout->home = plain.fault == RELATIVE_HOME ? "home" : mr_format("%s/home", folder);
    layout->state = mr_format("%s/%s", folder, plain.fault == NO_STATE ? "nowhere" : "state");
    return on_host("mkdir -p \"$1/srv/app\" \"$1/home\" \"$1/state\"", folder);
}

static int plain_destroy(void *self, const moor_sandbox_ref *sandbox)
{
    (void)self;
    plain.destroys++;
    return plain.fault == NEVER_DESTROYS ? 0 : wipe(box_folder(sandbox->id));
}

static int plain_connect(void *self, const moor_sandbox_ref *sandbox)
{
    (void)self, (void)sandbox;
    plain.connects++;
    return 0;
}

static int plain_command(void *self, const moor_command *command, moor_command_result *result)
{
    (void)self;
    const char *folder = command->sandbox->reference;
    if (access(folder, F_OK))
        return moor_plugin_fail(MOOR_NOT_FOUND, "no such box");
    if (plain.outage > 0 && plain.outage--)
        return moor_plugin_fail(MOOR_UNAVAILABLE, "the service is down");
    if (plain.killed > 0 && plain.killed--) {
        result->exit_code = 137;
        return 0;
    }
    plain.runs++;
    plain.largest_input = MR_MAX(plain.largest_input, command->input_size);
    MR_EACH (const char, word, command->argv) {
        plain.longest_word = MR_MAX(plain.longest_word, strlen(word));
        if (strstr(word, PLAIN_SECRET))
            plain.saw_secret = true;
    }
    mr_bytes input = {command->input, plain.fault == DROPS_INPUT ? 0 : command->input_size};
    execute(command->argv, MOOR_LIST(plain.path, mr_format("PLAIN_BOX=%s", folder)), input, result);
    if (plain.fault == TRIMS_OUTPUT)
        result->out_size = strnlen(result->out, result->out_size);
    return 0;
}

static int install_busybox(void *root)
{
    return on_host("mkdir \"$1/bin\" && busybox --install -s \"$1/bin\"", root);
}

void plain_begin(plain_flavour flavour)
{
    static char root[] = P_tmpdir "/moorage-plain-XXXXXX";
    static char path[sizeof root + 32] = "PATH=/usr/bin:/bin";
    plain.root = mkdtemp(root);
    plain.path = path;
    cr_assert(plain.root);
    if (flavour == BUSYBOX) {
        snprintf(path, sizeof path, "PATH=%s/bin", root);
        cr_assert(mr_enter(install_busybox, root, NULL) == 0, "these tests need busybox");
    }
}

void plain_end(void)
{
    if (plain.root)
        mr_enter(wipe, plain.root, NULL);
}

moor_client *plain_client(void)
{
    moor_client *client;
    OK(moor_client_open(MOOR_INIT(moor_client_options, .home = plain.root), &client));
    OK(moor_client_register_provider(client, "plain",
                                     MOOR_INIT(moor_provider, .create = plain_create,
                                               .destroy = plain_destroy, .run = plain_command,
                                               .connect = plain_connect),
                                     NULL));
    return client;
}

moor_sandbox *plain_sandbox(moor_client *client)
{
    moor_sandbox *sandbox;
    OK(moor_client_create_sandbox(client, MOOR_INIT(moor_sandbox_options, .provider = "plain"),
                                  &sandbox));
    return sandbox;
}

void plain_run(plain_flavour flavour, void (*body)(moor_client *, moor_sandbox *))
{
    plain_begin(flavour);
    moor_client *client = plain_client();
    moor_sandbox *sandbox = plain_sandbox(client);
    body(client, sandbox);
    moor_sandbox_close(sandbox);
    moor_client_close(client);
}

void expect_shell(moor_sandbox *sandbox, const char *text, const char *expected)
{
    moor_exec_result *result;
    OK(moor_sandbox_exec(sandbox, MOOR_LIST("sh", "-c", text), NULL, &result));
    cr_expect_str_eq(result->out, expected, "%s\nprinted \"%s\" and \"%s\"", text, result->out,
                     result->err);
    moor_exec_result_free(result);
}

void assert_no_error(moor_error *error, int line)
{
    if (error)
        cr_assert_fail("line %d: %s\n%s", line, error->message, error->err ? error->err : "");
}

void expect_error(moor_error *error, int code, const char *words)
{
    cr_assert(error, "no error about \"%s\"", words);
    cr_expect((int)error->code == code && strstr(error->message, words), "got %d: %s", error->code,
              error->message);
    moor_error_free(error);
}
