/* moorage events, sessions, answer and cancel */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "background.h"
#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"
#include "transcript.h"

const moor_rule *const *rules_from(const arguments *args)
{
    size_t count = count_values(args, OPT_RULE);
    moor_rule *each = keep(calloc(count + 1, sizeof *each));
    const moor_rule **list = (const moor_rule **)keep(calloc(count + 1, sizeof(void *)));
    for (size_t i = 0; i < count; i++) {
        const char *given = args->values[OPT_RULE][i], *answer = strchr(given, '=') + 1;
        each[i] = (moor_rule){sizeof *each, format("%.*s", (int)(answer - given - 1), given),
                              parse_choice("allow|always|deny", answer)};
        if (!each[i].decision)
            bad_usage(args, "--rule %s: the answer must be allow, always or deny", given);
        list[i] = &each[i];
    }
    return count ? list : NULL;
}

moor_error *attach_with_policy(moor_client *client, const arguments *args, const char *id,
                               moor_session **session)
{
    return moor_client_attach(client, id,
                              MOOR_INIT(moor_attach_options,
                                        .permissions = choice_option(args, OPT_PERMISSIONS),
                                        .rules = rules_from(args),
                                        .answer_timeout = seconds_option(args, OPT_ANSWER_TIMEOUT)),
                              session);
}

moor_error *attach_session(moor_client *client, const arguments *args, const char *id,
                           moor_session **session, moor_session_info **info)
{
    *info = NULL;
    moor_error *error = attach_with_policy(client, args, id, session);
    return error ? error : moor_session_describe(*session, NULL, info);
}

bool has_folder(moor_session *session)
{
    moor_session_info *info;
    moor_error_free(moor_session_describe(session, NULL, &info));
    bool found = info && info->folder;
    moor_session_info_free(info);
    return found;
}

static int print_log_line(const moor_event *event, void *json)
{
    static const char *const sources[] = {[MOOR_SOURCE_AGENT] = "agent",
                                          [MOOR_SOURCE_CLIENT] = "client",
                                          [MOOR_SOURCE_SYSTEM] = "system"};
    if (json) {
        print_event_json(event);
        return 0;
    }
    print(stdout, DIM, "%4" PRId64 "  %s  ", event->seq, local_time(event->time));
    print(stdout, CYAN, "%-8s", sources[event->from]);
    print_inline(stdout, PLAIN, event->message, SIZE_MAX);
    putchar('\n');
    flush_output();
    return 0;
}

int events_command(moor_client *client, const arguments *args)
{
    moor_session *session;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error = moor_session_events(session, print_log_line, (void *)text_option(args, OPT_JSON),
                                    MOOR_INIT(moor_events_options,
                                              .after = number_option(args, OPT_AFTER),
                                              .follow = text_option(args, OPT_FOLLOW)));
    moor_session_close(session);
    return conclude(args, error);
}

static const char *short_folder(const char *folder)
{
    const char *home = getenv("HOME");
    size_t size = home ? strlen(home) : 0;
    bool is_in_home = folder && size > 1 && !strncmp(folder, home, size) &&
                      (folder[size] == '/' || !folder[size]);
    return is_in_home ? format("~%s", folder + size) : folder;
}

static const char *short_prompt(const char *prompt)
{
    enum { MOST_BYTES = 48 };
    if (!prompt || strlen(prompt) <= MOST_BYTES)
        return prompt;
    int size = MOST_BYTES - 1;
    while (size && (prompt[size] & 0xC0) == 0x80)
        size--;
    return format("%.*s…", size, prompt);
}

static const char *cost_text(const moor_session_info *info)
{
    if (info->cost <= 0)
        return NULL;
    int digits = info->cost < 0.01 ? 4 : 2;
    if (!info->currency || !strcmp(info->currency, "USD"))
        return format("$%.*f", digits, info->cost);
    return format("%.*f %.8s", digits, info->cost, info->currency);
}

/* Adds to the table, or prints JSON if there is none. */
static int list_session(const moor_session_info *info, void *rows)
{
    static const char *const statuses[] = {
        [MOOR_SESSION_STATUS_STARTING] = "starting", [MOOR_SESSION_STATUS_IDLE] = "idle",
        [MOOR_SESSION_STATUS_RUNNING] = "running",   [MOOR_SESSION_STATUS_WAITING] = "waiting",
        [MOOR_SESSION_STATUS_STOPPED] = "stopped",
    };
    if (rows)
        table_add(rows, MOOR_LIST(info->id, NAME_IN(statuses, info->status), info->agent,
                                  info->sandbox, local_time(info->created), cost_text(info),
                                  short_folder(info->folder), short_prompt(info->prompt)));
    else
        print_json(moor_session_info_to_json(info));
    return 0;
}

int sessions_command(moor_client *client, const arguments *args)
{
    const moor_sessions_options *filter = MOOR_INIT(
        moor_sessions_options, .sandbox = text_option(args, OPT_SANDBOX),
        .status = choice_option(args, OPT_STATUS), .tenant = text_option(args, OPT_TENANT));
    if (text_option(args, OPT_JSON))
        return conclude(args, moor_client_sessions(client, list_session, NULL, filter));

    table rows = table_new(
        MOOR_LIST("SESSION", "STATUS", "AGENT", "SANDBOX", "CREATED", "COST", "FOLDER", "PROMPT"));
    moor_error *error = moor_client_sessions(client, list_session, &rows, filter);
    table_finish(&rows);
    return conclude(args, error);
}

int sessions_rm_command(moor_client *client, const arguments *args)
{
    int status = EXIT_SUCCESS;
    for (const char **id = args->operands; *id; id++) {
        moor_session *session;
        moor_error *error = moor_client_attach(client, *id, NULL, &session);
        if (!error)
            error = moor_session_delete(session, NULL);
        if (error)
            status = conclude(args, error);
        moor_session_close(session);
    }
    return status;
}

int answer_command(moor_client *client, const arguments *args)
{
    const char *word = args->operands[args->operand_count - 1];
    moor_decision decision = parse_choice("allow|always|deny", word);
    int64_t request = args->operand_count == 3 ? parse_number(args->operands[1]) : 0;
    if (request < 0)
        bad_usage(args, "REQUEST is a number, not '%s'", args->operands[1]);
    const char *content = text_option(args, OPT_CONTENT);
    if (content && decision != MOOR_DECISION_ALLOW)
        bad_usage(args, "--content goes with allow");

    moor_session *session;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error =
            moor_session_answer(session, request,
                                MOOR_INIT(moor_answer_options, .decision = content ? 0 : decision,
                                          .choice = decision ? NULL : word, .content = content));
    moor_session_close(session);
    return error ? conclude(args, error) : leave_host(args, args->operands[0]);
}

int cancel_command(moor_client *client, const arguments *args)
{
    moor_session *session;
    moor_cancel_result *result = NULL;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error = moor_session_cancel(session, NULL, &result);
    if (result && !result->was_running)
        print(stderr, PLAIN, "No turn was under way.\n");
    moor_cancel_result_free(result);
    moor_session_close(session);
    return conclude(args, error);
}
