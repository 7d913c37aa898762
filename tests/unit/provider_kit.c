/* The provider checks pass on sound providers, and catch broken ones. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "plain_provider.h"

typedef struct {
    int count;
    char failures[16384];
} kit_outcome;

static int note_check(const moor_check *check, void *payload)
{
    kit_outcome *outcome = payload;
    size_t used = strlen(outcome->failures);
    outcome->count++;
    if (!check->ok)
        snprintf(outcome->failures + used, sizeof outcome->failures - used, "%s: %s\n", check->name,
                 check->detail);
    return 0;
}

static int pass_on(moor_error *error)
{
    int code = error ? moor_plugin_fail(error->code, error->message) : 0;
    moor_error_free(error);
    return code;
}

/* The provider `nested` calls back into its own client, for a sandbox of bubblewrap's. */
static int nested_create(void *client, const moor_sandbox_spec *spec, moor_sandbox_layout *layout)
{
    (void)spec;
    moor_sandbox *inner;
    MR_TRY(pass_on(moor_client_create_sandbox(client, NULL, &inner)));
    layout->reference = mr_strdup(moor_sandbox_id(inner));
    layout->workspace = "/workspace";
    layout->home = "/home/agent";
    layout->state = "/tmp";
    moor_sandbox_close(inner);
    return 0;
}

static int nested_destroy(void *client, const moor_sandbox_ref *sandbox)
{
    moor_sandbox *inner;
    MR_TRY(pass_on(moor_client_sandbox(client, sandbox->reference, NULL, &inner)));
    int code = pass_on(moor_sandbox_destroy(inner, NULL));
    moor_sandbox_close(inner);
    return code;
}

static void free_exec_result(void *result)
{
    moor_exec_result_free(result);
}

static int nested_run(void *client, const moor_command *command, moor_command_result *result)
{
    moor_sandbox *inner;
    moor_exec_result *ended;
    MR_TRY(pass_on(moor_client_sandbox(client, command->sandbox->reference, NULL, &inner)));
    moor_error *error = moor_sandbox_exec(
        inner, command->argv,
        MOOR_INIT(moor_exec_options, .input = command->input, .input_size = command->input_size),
        &ended);
    moor_sandbox_close(inner);
    MR_TRY(pass_on(error));
    mr_defer(free_exec_result, ended);
    *result = *MOOR_INIT(moor_command_result, ended->exit_code, ended->out, ended->out_size,
                         ended->err, ended->err_size);
    return 0;
}

static kit_outcome run_kit(plain_flavour flavour, plain_fault fault, const char *provider)
{
    plain_begin(flavour);
    plain.fault = fault;
    moor_client *client = plain_client();
    OK(moor_client_register_provider(
        client, "nested",
        MOOR_INIT(moor_provider, client, nested_create, nested_destroy, nested_run), NULL));
    kit_outcome outcome = {0};
    OK(moor_client_check_provider(client, provider, note_check, &outcome, NULL));
    moor_client_close(client);
    return outcome;
}

static void expect_sound(plain_flavour flavour, const char *provider)
{
    kit_outcome outcome = run_kit(flavour, SOUND, provider);
    cr_expect(!*outcome.failures, "%s", outcome.failures);
    cr_expect(outcome.count > 15);
}

static void expect_caught(plain_fault fault, const char *words)
{
    kit_outcome outcome = run_kit(GNU, fault, "plain");
    cr_expect(strstr(outcome.failures, words), "the failures were: %s", outcome.failures);
    cr_expect(plain.destroys > 0);
}

TestSuite(provider_kit, .fini = plain_end, .timeout = 240);

Test(provider_kit, passes_on_gnu)
{
    expect_sound(GNU, "plain");
}

Test(provider_kit, passes_on_busybox)
{
    expect_sound(BUSYBOX, "plain");
}

Test(provider_kit, passes_on_local)
{
    expect_sound(GNU, "local");
}

Test(provider_kit, passes_on_bubblewrap)
{
    expect_sound(GNU, "bubblewrap");
}

Test(provider_kit, passes_on_one_that_calls_the_library)
{
    expect_sound(GNU, "nested");
}

Test(provider_kit, catches_output_cut_at_a_nul)
{
    expect_caught(TRIMS_OUTPUT, "bytes are exact: ");
}

Test(provider_kit, catches_dropped_input)
{
    expect_caught(DROPS_INPUT, "did not pass the command's input");
}

Test(provider_kit, catches_a_sandbox_that_stays)
{
    expect_caught(NEVER_DESTROYS, "running a command in the destroyed sandbox worked");
}

Test(provider_kit, catches_a_relative_folder)
{
    expect_caught(RELATIVE_HOME, "home must be an absolute path");
}

Test(provider_kit, catches_a_missing_folder)
{
    expect_caught(NO_STATE, "nowhere does not exist");
}
