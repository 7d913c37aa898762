/* moorage history, settings, restart and fork */
#include <stdlib.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

typedef moor_error *(*session_action)(moor_session *session, const arguments *args);

static int on_session(moor_client *client, const arguments *args, session_action act)
{
    moor_session *session;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error = act(session, args);
    moor_session_close(session);
    return conclude(args, error);
}

static void print_message(const moor_history_item *message)
{
    static const char *const roles[] = {[MOOR_ROLE_USER] = "You",
                                        [MOOR_ROLE_AGENT] = "Agent",
                                        [MOOR_ROLE_THOUGHT] = "Thought",
                                        [MOOR_ROLE_TOOL] = "Tool"};
    bool failed = message->tool_call && message->tool_call->status == MOOR_TOOL_FAILED;
    print(stdout, BOLD, "%s%s: ", roles[message->role], failed ? " (failed)" : "");
    print(stdout, PLAIN, "%s\n\n", message->text);
}

static moor_error *show_history(moor_session *session, const arguments *args)
{
    moor_history *history;
    moor_error *error = moor_session_history(
        session, MOOR_INIT(moor_history_options, .after = number_option(args, OPT_AFTER)),
        &history);
    if (history && text_option(args, OPT_JSON))
        print_json(moor_history_to_json(history));
    for (size_t i = 0; history && !text_option(args, OPT_JSON) && history->messages[i]; i++)
        print_message(history->messages[i]);
    if (history && history->more)
        print(stderr, YELLOW, "There is more. To read on, add --after %lld\n",
              (long long)history->last_seq);
    moor_history_free(history);
    return error;
}

int history_command(moor_client *client, const arguments *args)
{
    return on_session(client, args, show_history);
}

moor_error *configure_session(moor_session *session, const arguments *args)
{
    const moor_configure_options *wanted = MOOR_INIT(
        moor_configure_options, .model = text_option(args, OPT_MODEL),
        .mode = text_option(args, OPT_MODE), .thought_level = text_option(args, OPT_THOUGHT_LEVEL),
        .settings = args->values[OPT_SETTING]);
    bool any =
        wanted->model || wanted->mode || wanted->thought_level || count_values(args, OPT_SETTING);
    return any ? moor_session_configure(session, wanted) : NULL;
}

static int print_setting(const moor_setting *setting, void *args)
{
    if (text_option(args, OPT_JSON)) {
        print_json(moor_setting_to_json(setting));
        return 0;
    }
    print(stdout, BOLD, "%s = %s", setting->id, setting->value);
    for (size_t i = 0; setting->values[i]; i++)
        print(stdout, DIM, "%s%s", i ? ", " : "  (", setting->values[i]);
    print(stdout, DIM, ")\n");
    return 0;
}

static moor_error *change_settings(moor_session *session, const arguments *args)
{
    moor_error *error = configure_session(session, args);
    return error ? error : moor_session_settings(session, print_setting, (void *)args, NULL);
}

int settings_command(moor_client *client, const arguments *args)
{
    return on_session(client, args, change_settings);
}

static moor_error *restart_agent(moor_session *session, const arguments *args)
{
    moor_error *error = moor_session_restart(
        session, MOOR_INIT(moor_restart_options, .profile_file = text_option(args, OPT_PROFILE),
                           .secrets = secrets_from(args)));
    return error ? error : report_unsupported(session, args);
}

int restart_command(moor_client *client, const arguments *args)
{
    return on_session(client, args, restart_agent);
}

static moor_error *fork_session(moor_session *session, const arguments *args)
{
    moor_session *copy;
    moor_error *error =
        moor_session_fork(session,
                          MOOR_INIT(moor_session_fork_options, .id = text_option(args, OPT_SESSION),
                                    .secrets = secrets_from(args),
                                    .subscription = text_option(args, OPT_SUBSCRIPTION)),
                          &copy);
    if (copy)
        print(stdout, PLAIN, "%s\n", moor_session_id(copy));
    moor_session_close(copy);
    return error;
}

int fork_command(moor_client *client, const arguments *args)
{
    return on_session(client, args, fork_session);
}
