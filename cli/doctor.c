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
    int status = conclude(args, moor_client_doctor(client, print_check, &state, NULL));
    return state.failed ? EXIT_FAILURE : status;
}
