/* The checks that every provider must pass. The files beside this one have the rest. */
#include "api/checks/provider.h"

#include <signal.h>
#include <sodium.h>

#include "sandbox/sandbox.h"

#define TRIAL_SECRET "trial-secret-5f0c2b7e"

int mr_trial_shell(const mr_trial *trial, const char *text, const moor_exec_options *options,
                   moor_exec_result *result)
{
    return mr_sandbox_exec(trial->loaded, MOOR_LIST("sh", "-c", text),
                           options ? options : MOOR_INIT(moor_exec_options), result);
}

static int expect_bytes(const char *stream, mr_bytes actual, mr_bytes expected)
{
    size_t same = 0;
    while (same < MR_MIN(actual.size, expected.size) && actual.data[same] == expected.data[same])
        same++;
    MR_EXPECT(
        same == actual.size && same == expected.size,
        "%s has %zu bytes where %zu were written, and differs from byte %zu: \"%s\"", stream,
        actual.size, expected.size, same,
        mr_trim(mr_utf8_repair((mr_bytes){actual.data + same, MR_MIN(actual.size - same, 80)})));
    return 0;
}

static int expect_ending(const moor_exec_result *result, int exit_code, mr_bytes out, mr_bytes err)
{
    MR_TRY(expect_bytes("stderr", (mr_bytes){result->err, result->err_size}, err));
    MR_TRY(expect_bytes("stdout", (mr_bytes){result->out, result->out_size}, out));
    MR_EXPECT(result->exit_code == exit_code, "the exit code is %d, not %d", (int)result->exit_code,
              exit_code);
    return 0;
}

static int expect_printed(const mr_trial *trial, const char *text, const moor_exec_options *options,
                          const char *expected)
{
    moor_exec_result result;
    MR_TRY(mr_trial_shell(trial, text, options, &result));
    return expect_ending(&result, 0, mr_text(expected), mr_text(""));
}

int mr_trial_expect(const mr_trial *trial, const char *text, const char *expected)
{
    return expect_printed(trial, text, NULL, expected);
}

static int expect_refusal(int code, int expected, const char *what)
{
    MR_EXPECT(code, "%s worked", what);
    return code == expected ? 0
                            : mr_explain("%s did not fail with %s", what,
                                         mr_enum_name(&mr_error_code_type, expected));
}

/* Every value of a byte, with no period that would hide a lost or repeated chunk. */
static mr_bytes trial_noise(size_t size)
{
    static const unsigned char seed[randombytes_SEEDBYTES] = {0};
    char *noise = mr_alloc_raw(size);
    randombytes_buf_deterministic(noise, size, seed);
    return (mr_bytes){noise, size};
}

static int check_creation(void *arg)
{
    mr_trial *trial = arg;
    moor_sandbox sandbox = {0};
    moor_sandbox_options options = trial->options;
    options.env = MOOR_LIST("TRIAL_KEPT=1", "TRIAL_REPLACED=1");
    options.secrets = MOOR_LIST("TRIAL_SECRET=" TRIAL_SECRET);
    MR_TRY(mr_client_create_sandbox(trial->client, &options, &sandbox));
    MR_WITHIN(trial->arena);
    trial->sandbox = sandbox;
    trial->sandbox.id = mr_strdup(sandbox.id);
    return 0;
}

static int check_exact_bytes(void *trial)
{
    mr_bytes noise = trial_noise(8192);
    mr_buf *input = mr_buf_new();
    mr_buf_puts(input, "\n \r\n");
    mr_buf_add(input, noise.data, noise.size);
    mr_buf_puts(input, "\r\n\n");
    moor_exec_result result;
    MR_TRY(mr_trial_shell(
        trial, "cat >bytes; cat bytes; cat bytes >&2",
        MOOR_INIT(moor_exec_options, .input = input->data, .input_size = input->size), &result));
    return expect_ending(&result, 0, mr_buf_bytes(input), mr_buf_bytes(input));
}

static int check_large_streams(void *trial)
{
    mr_bytes input = trial_noise((10 << 20) + 1);
    moor_exec_result result;
    MR_TRY(mr_trial_shell(
        trial, "cat", MOOR_INIT(moor_exec_options, .input = input.data, .input_size = input.size),
        &result));
    return expect_ending(&result, 0, input, mr_text(""));
}

static int check_end_of_input(void *trial)
{
    MR_TRY(mr_trial_expect(trial, "cat; echo ended", "ended\n"));
    return expect_printed(trial, "cat; cat; echo ' ended'",
                          MOOR_INIT(moor_exec_options, .input = "input", .input_size = 5),
                          "input ended\n");
}

static int check_unread_input(void *trial)
{
    mr_bytes input = trial_noise(8 << 20);
    return expect_printed(
        trial, "echo ignored",
        MOOR_INIT(moor_exec_options, .input = input.data, .input_size = input.size), "ignored\n");
}

static bool ignores_interrupts(void)
{
    struct sigaction action;
    return sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static int check_exit_codes(void *trial)
{
    static const struct {
        const char *text;
        int exit_code;
    } endings[] = {
        {"exit 1", 1},          {"exit 255", 255},     {"kill -INT $$", 130},
        {"kill -KILL $$", 137}, {"kill -TERM 0", 143},
    };
    for (size_t i = 0; i < MR_COUNT(endings); i++) {
        moor_exec_result result;
        if (mr_trial_shell(trial, endings[i].text, NULL, &result) ||
            expect_ending(&result, endings[i].exit_code, mr_text(""), mr_text("")))
            return mr_explain("%s%s", endings[i].text,
                              endings[i].exit_code == 128 + SIGINT && ignores_interrupts()
                                  ? " (this host ignores SIGINT, as a background job does, and a "
                                    "provider must not pass that on to its commands)"
                                  : "");
    }
    return 0;
}

static int check_separate_streams(void *trial)
{
    moor_exec_result result;
    MR_TRY(mr_trial_shell(trial, "echo a; echo b >&2; echo c >/dev/stdout; printf d >/dev/stderr",
                          NULL, &result));
    return expect_ending(&result, 0, mr_text("a\nc\n"), mr_text("b\nd"));
}

static int check_folders(void *arg)
{
    const mr_trial *trial = arg;
    const moor_sandbox_layout *layout = trial->loaded->box.layout;
    MR_TRY(mr_trial_expect(trial,
                           mr_format("[ . -ef %s ] && [ -w \"$HOME\" ] && mkdir \"it's here\" && "
                                     "printf %%s \"$HOME\"",
                                     mr_shell_quote(layout->workspace)),
                           layout->home));
    const moor_exec_options *inside = MOOR_INIT(moor_exec_options, .cwd = "it's here");
    MR_TRY(expect_printed(trial, "here=$(pwd); rmdir \"$here\"; echo \"${here##*/}\"", inside,
                          "it's here\n"));
    moor_exec_result result;
    return expect_refusal(mr_trial_shell(trial, "true", inside, &result), MOOR_INVALID,
                          "starting in a deleted folder");
}

#define AWKWARD_TEXT " 'a' \"b\" $HOME `c` $(d) \\ \\n * ; é\u2081\u2088 \1\177\t\r\n\n"

static int check_variables(void *trial)
{
    const char *const *env = MOOR_LIST("TRIAL_REPLACED=2", "EMPTY=", "AWKWARD==" AWKWARD_TEXT);
    return expect_printed(
        trial, "printf '%s|' \"$TRIAL_KEPT\" \"$TRIAL_REPLACED\" \"${EMPTY-unset}\" \"$AWKWARD\"",
        MOOR_INIT(moor_exec_options, .env = env), "1|2||=" AWKWARD_TEXT "|");
}

static int check_arguments(void *arg)
{
    const mr_trial *trial = arg;
    const char *long_word = mr_format("%0100000d", 1);
    const char *const *argv =
        MOOR_LIST("printf", "%s|", "", "-n", "A=b", AWKWARD_TEXT, long_word, long_word, "");
    moor_exec_result result;
    MR_TRY(mr_sandbox_exec(trial->loaded, argv, MOOR_INIT(moor_exec_options), &result));
    return expect_ending(&result, 0, mr_text(mr_format("%s|", mr_join(argv + 2, "|"))),
                         mr_text(""));
}

static int expect_not_run(const mr_trial *trial, const char *name, int exit_code)
{
    const char *program = mr_format("./%s", name);
    moor_exec_result result;
    MR_TRY(
        mr_sandbox_exec(trial->loaded, MOOR_LIST(program), MOOR_INIT(moor_exec_options), &result));
    MR_EXPECT(result.exit_code == exit_code, "running \"%s\" gave the exit code %d, not %d",
              program, (int)result.exit_code, exit_code);
    MR_EXPECT(strstr(result.err, name), "stderr does not name \"%s\"", name);
    return 0;
}

static int check_missing_program(void *trial)
{
    MR_TRY(expect_not_run(trial, "no such program; true", 127));
    MR_TRY(mr_trial_expect(trial, ": >not-executable", ""));
    return expect_not_run(trial, "not-executable", 126);
}

/* The brackets keep the pattern from finding itself. */
static int check_secrets(void *trial)
{
    return mr_trial_expect(trial,
                           "echo \"$TRIAL_SECRET\"; "
                           "grep -l 'trial-secre[t]' /proc/[0-9]*/cmdline 2>/dev/null; true",
                           TRIAL_SECRET "\n");
}

/* The record would hide a provider that forgets to destroy, so the provider is asked directly. */
static int check_destruction(void *arg)
{
    mr_trial *trial = arg;
    MR_TRY(mr_sandbox_destroy(trial->client, &trial->sandbox));
    trial->sandbox.id = NULL;

    const mr_box *box = &trial->loaded->box;
    if (box->provider->destroy(box))
        return mr_explain("destroying it again");
    mr_process *process;
    mr_command command = {.argv = MOOR_LIST("true"), .cwd = "/"};
    return expect_refusal(box->provider->spawn(box, &command, &process), MOOR_NOT_FOUND,
                          "running a command in the destroyed sandbox");
}

static const struct {
    const char *name;
    mr_job job;
} provider_checks[] = {
    {"bytes are exact", check_exact_bytes},
    {"large input and output arrive whole", check_large_streams},
    {"input ends", check_end_of_input},
    {"input may be left unread", check_unread_input},
    {"exit codes and signals are reported", check_exit_codes},
    {"stdout and stderr stay apart", check_separate_streams},
    {"commands start in the right folder", check_folders},
    {"variables are exact", check_variables},
    {"arguments are exact", check_arguments},
    {"a missing program is named", check_missing_program},
    {"secrets stay off command lines", check_secrets},
    {"a timeout kills the whole tree", mr_check_timeout},
    {"cancelling kills the whole tree", mr_check_cancel},
    {"a background child outlives its command", mr_check_background_child},
    {"commands run at the same time", mr_check_concurrency},
    {"a detached process has a journal and an inbox", mr_check_journal},
    {"a detached process is killed with its tree", mr_check_journal_kill},
    {"a command wakes a paused sandbox, or a pause is refused", mr_check_pause},
    {"a time to live can be extended, or is refused", mr_check_time_to_live},
    {"a manifest is applied", mr_check_manifest},
    {"git works, or is said to be missing", mr_check_git},
    {"a spawned process has input, output and an exit code", mr_check_process_input},
    {"a signal reaches the whole tree", mr_check_process_signal},
    {"a terminal resizes and loses nothing, or is declared unsupported", mr_check_terminal},
    {"memory and CPU are measured", mr_check_usage},
    {"ports are exposed and closed, or refused", mr_check_ports},
    {"an allow-list is taken, or refused", mr_check_allow_list},
    {"files of any name are written, read, listed and found", mr_check_files},
    {"a snapshot brings back files, and ends processes", mr_check_snapshot},
    {"a destroyed sandbox is gone", check_destruction},
};

static int load_and_check(void *arg)
{
    mr_trial *trial = arg;
    MR_TRY(mr_sandbox_load(trial->client, trial->sandbox.id, &trial->loaded));
    return trial->check(trial);
}

static int destroy_trial(void *arg)
{
    const mr_trial *trial = arg;
    return trial->sandbox.id ? mr_sandbox_destroy(trial->client, &trial->sandbox) : 0;
}

void mr_trial_release(void *trial)
{
    mr_clean_up(destroy_trial, trial);
}

int mr_client_check_provider(mr_client *client, const char *name,
                             const moor_check_provider_options *options, moor_check_callback each,
                             void *payload)
{
    mr_provider *provider;
    MR_TRY(mr_find_provider(client, name, &provider));
    moor_sandbox_options chosen = {sizeof chosen, .provider = name,
                                   .provider_options = options->provider_options,
                                   .image = options->image};
    mr_trial trial = {client, provider, chosen, .arena = mr_scope_here()};

    MR_SCOPE;
    mr_defer(mr_trial_release, &trial);
    MR_TRY(mr_check_run("a sandbox is created", check_creation, &trial, each, payload));
    for (size_t i = 0; i < MR_COUNT(provider_checks) && trial.sandbox.id; i++) {
        trial.check = provider_checks[i].job;
        MR_TRY(mr_check_run(provider_checks[i].name, load_and_check, &trial, each, payload));
    }
    return 0;
}
