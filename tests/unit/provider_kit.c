/* The provider checks pass on sound providers, and catch broken ones. */
#include <stdio.h>
#include <string.h>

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

static kit_outcome run_kit(plain_flavour flavour, plain_fault fault, const char *provider)
{
    plain_begin(flavour);
    plain.fault = fault;
    moor_client *client = plain_client();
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
