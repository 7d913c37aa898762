/* moorage doctor */
#include <stdlib.h>

#include "commands.h"
#include "terminal.h"

typedef struct {
    bool json;
    bool failed;
} checkup;

static int print_check(const moor_check *check, void *payload)
{
    checkup *state = payload;
    state->failed |= !check->ok;
    if (state->json) {
        print_json(moor_check_to_json(check));
        return 0;
    }
    if (check->warning)
        print(stdout, YELLOW, "! ");
    else
        print(stdout, check->ok ? GREEN : RED, "%s ", check->ok ? "✓" : "✗");
    print(stdout, BOLD, "%s", check->name);
    print(stdout, PLAIN, "%s%s\n", *check->detail ? ": " : "", check->detail);
    flush_output();
    return 0;
}

int doctor_command(moor_client *client, const arguments *args)
{
    checkup state = {.json = text_option(args, OPT_JSON)};
    const char *provider = text_option(args, OPT_PROVIDER);
    const moor_check_provider_options *trial =
        MOOR_INIT(moor_check_provider_options, .provider_options = args->values[OPT_OPTION],
                  .image = text_option(args, OPT_IMAGE), .cancel = catch_interrupt());
    if (!provider && (trial->image || count_values(args, OPT_OPTION)))
        bad_usage(args, "--option and --image need --provider");
    moor_error *error =
        provider ? moor_client_check_provider(client, provider, print_check, &state, trial)
                 : moor_client_doctor(client, print_check, &state, NULL);
    int status = conclude(args, error);
    return state.failed ? EXIT_FAILURE : status;
}
