/*
 * Tangle's own programs report that a command request of over 4 KiB hangs, with every later one,
 * and that about 50 are served in a minute. Its file routes take a mebibyte, 300 times a minute.
 */
#include <stdlib.h>

#include "base/json_write.h"
#include "guest/script.h"
#include "provider/tangle/api.h"

enum {
    LARGEST_COMMAND = 3584,
    LARGEST_INPUT = 512 << 10,
    LARGEST_PRINT = 1 << 20,
    LONGEST_COMMAND_MS = 300000,
    COMMANDS_PER_MINUTE = 50,
    COMMANDS_AT_ONCE = 8,
    PRIVATE_FILE = 0600,
};

#define SCRIPTS_FOLDER "/tmp/moorage-input"

/* In turn, and a fifth below the limit, which leaves room for a few at once. */
static int await_turn(const mr_box *box)
{
    const char *given = mr_getenv("MOORAGE_TANGLE_RATE");
    long rate = given ? strtol(given, NULL, 10) : 0;
    int64_t interval = 60000 * 5 / 4 / (rate > 0 ? rate : COMMANDS_PER_MINUTE);
    mr_memo *memo = mr_memo_of(box);
    memo->next_command = MR_MAX(memo->next_command, mr_now()) + interval;
    return mr_sleep(memo->next_command - COMMANDS_AT_ONCE * interval - mr_now());
}

static const char *command_body(const char *command, const char *const *env)
{
    return mr_json_format("{'command':%s,'env':%j,'timeout':%d}", command, mr_service_object(env),
                          (int64_t)LONGEST_COMMAND_MS);
}

/* Writes the command and its variables to a file, and gives a body that runs that. */
static int store_command(const mr_box *box, const char *command, const char *const *env,
                         const char **body)
{
    mr_buf *text = mr_buf_new();
    MR_EACH (const char, entry, env)
        mr_buf_printf(text, "export %s\n", mr_shell_quote(entry));
    mr_buf_puts(text, command);
    const char *path = mr_format(SCRIPTS_FOLDER "/%s", mr_random_id());
    mr_service_request request = {"POST", "/files/write",
                                  mr_json_format("{'path':%s,'content':%s,'mode':%d}", path,
                                                 text->data, (int64_t)PRIVATE_FILE),
                                  .repeatable = true};
    *body = command_body(mr_format("set -- %s\n%s", path, mr_sh_tangle_stored), NULL);
    return mr_tangle_call(box, MR_TANGLE_RUNTIME, &request, NULL);
}

static int tangle_exec(const mr_box *box, mr_attempt *attempt)
{
    mr_buf *command = mr_buf_new();
    mr_buf_puts(command, "exec");
    MR_EACH (const char, word, attempt->argv)
        mr_buf_printf(command, " %s", mr_shell_quote(word));
    mr_service_request request = {"POST", "/terminals/commands",
                                  command_body(command->data, attempt->env), .repeatable = true};
    MR_TRY(await_turn(box));
    if (strlen(request.json) > LARGEST_COMMAND)
        MR_TRY(store_command(box, command->data, attempt->env, &request.json));
    const mr_json *reply = NULL;
    MR_TRY(mr_tangle_call(box, MR_TANGLE_RUNTIME, &request, &reply));
    mr_attempt_take(attempt, mr_json_get(reply, "result") ? mr_json_get(reply, "result") : reply);
    return 0;
}

const mr_exec_route mr_tangle_commands = {tangle_exec, .input_limit = LARGEST_INPUT,
                                          .output_limit = LARGEST_PRINT};
