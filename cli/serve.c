/* moorage mcp and acp */
#include <signal.h>
#include <unistd.h>

#include "background.h"
#include "commands.h"
#include "memory.h"
#include "start.h"
#include "terminal.h"

/* A client ends its server with SIGTERM, which must leave time to tidy up. */
static moor_cancel *catch_termination(void)
{
    moor_cancel *cancel = catch_interrupt();
    struct sigaction as_interrupt;
    sigaction(SIGINT, NULL, &as_interrupt);
    sigaction(SIGTERM, &as_interrupt, NULL);
    sigaction(SIGHUP, &as_interrupt, NULL);
    return cancel;
}

static int conclude_serving(const arguments *args, moor_error *error)
{
    if (!error || error->code != MOOR_CANCELLED)
        return conclude(args, error);
    moor_error_free(error);
    return 0;
}

int mcp_command(moor_client *client, const arguments *args)
{
    check_conflicts(args);
    const char *id = text_option(args, OPT_SANDBOX);
    if (id && (text_option(args, OPT_ENV) || text_option(args, OPT_SECRET)))
        bad_usage(args, "--env and --secret are for a new sandbox, so not for --sandbox");
    moor_serve_mcp_options serving = {.struct_size = sizeof serving,
                                      .cancel = catch_termination(),
                                      .max_output = number_option(args, OPT_MAX_OUTPUT)};
    moor_sandbox_options wanted = sandbox_options_from(args);
    moor_sandbox *sandbox;
    moor_error *error = id ? moor_client_sandbox(client, id, NULL, &sandbox)
                           : moor_client_create_sandbox(client, &wanted, &sandbox);
    if (error)
        return conclude(args, error);

    bool is_own = !id && !wanted.key;
    int heir = is_own ? leave_heir(args, moor_sandbox_id(sandbox)) : -1;
    int status = conclude_serving(
        args, moor_sandbox_serve_mcp(sandbox, STDIN_FILENO, STDOUT_FILENO, &serving));
    if (is_own)
        status |= conclude(args, destroy_if_unchanged(sandbox, args));
    dismiss_heir(heir);
    moor_sandbox_close(sandbox);
    return status;
}

typedef struct {
    moor_client *client;
    const arguments *args;
} session_source;

static int make_session(void *self, const moor_session_order *order, moor_session_place *place)
{
    const session_source *source = self;
    moor_error *error = start_editor_session(source->client, source->args, order, place);
    if (!error)
        return 0;
    int code = moor_plugin_fail(
        error->code, error->err ? format("%s\n%s", error->message, error->err) : error->message);
    moor_error_free(error);
    return code;
}

int acp_command(moor_client *client, const arguments *args)
{
    /* Bad usage must end the program now, and not when the editor asks for a session. */
    check_conflicts(args);
    sandbox_options_from(args);
    rules_from(args);

    session_source source = {client, args};
    moor_session_maker maker = {sizeof maker, &source, make_session};
    moor_serve_acp_options serving = {
        .struct_size = sizeof serving, .cancel = catch_termination(), .maker = &maker};
    return conclude_serving(args,
                            moor_client_serve_acp(client, STDIN_FILENO, STDOUT_FILENO, &serving));
}
