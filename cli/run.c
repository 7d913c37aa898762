/* moorage run, drive and attach */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "background.h"
#include "commands.h"
#include "follow.h"
#include "memory.h"
#include "start.h"
#include "terminal.h"
#include "transcript.h"

enum { PROMPT_LIMIT_MIB = 32 };

static const char *read_prompt(const arguments *args)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t limit = (size_t)PROMPT_LIMIT_MIB << 20;
    char *text = keep(calloc(limit + 2, 1));
    size_t size = fread(text, 1, limit + 1, stdin);
    if (ferror(stdin))
        bad_usage(args, "cannot read the prompt: %s", strerror(errno));
    if (size > limit)
        bad_usage(args, "the prompt is over the limit of %d MiB", PROMPT_LIMIT_MIB);
    if (strlen(text) < size)
        bad_usage(args, "the prompt has a NUL byte: it must be UTF-8 text");
    while (size && strchr("\r\n", text[size - 1]))
        text[--size] = '\0';
    return strncmp(text, byte_order_mark, 3) ? text : text + 3;
}

static int report_no_start(const arguments *args, moor_error *error)
{
    if (text_option(args, OPT_JSON))
        print_result_json(MOOR_INIT(moor_result, .status = MOOR_TURN_FAILED, .error = error,
                                    .session = text_option(args, OPT_SESSION),
                                    .turn = text_option(args, OPT_TURN)));
    return conclude(args, error);
}

static int detach(const arguments *args, moor_turn *turn)
{
    int status = leave_host(args, moor_turn_session(turn));
    if (!text_option(args, OPT_JSON)) {
        print(stdout, PLAIN, "%s\n", moor_turn_session(turn));
        return status;
    }
    moor_result *result;
    moor_error *error = moor_turn_peek(turn, NULL, &result);
    if (result)
        print_result_json(result);
    moor_result_free(result);
    return error ? conclude(args, error) : status;
}

static const moor_attachment *const *attachments_from(const arguments *args)
{
    const char **paths = args->values[OPT_ATTACH];
    size_t count = count_values(args, OPT_ATTACH);
    moor_attachment *each = keep(calloc(count + 1, sizeof *each));
    const moor_attachment **list =
        (const moor_attachment **)keep(calloc(count + 1, sizeof(void *)));
    for (size_t i = 0; i < count; i++) {
        each[i] = (moor_attachment){sizeof *each, .path = paths[i]};
        list[i] = &each[i];
    }
    return list;
}

/* Any other sandbox without a folder has been refused, but an older release recorded none. */
static bool wants_refresh(const arguments *args, moor_session *session)
{
    if (!text_option(args, OPT_COPY)) {
        if (text_option(args, OPT_SESSION) && !text_option(args, OPT_JSON) && has_folder(session))
            print(stderr, DIM,
                  "Edits in your folder stay out of this turn. To bring them in, add --copy with "
                  "that folder.\n");
        return false;
    }
    if (has_folder(session))
        return true;
    print(stderr, YELLOW,
          "An older Moorage made this session, and nothing shows that it is a copy of %s, so your "
          "edits there are not brought in.\n",
          text_option(args, OPT_COPY));
    return false;
}

/* Nothing has been sent while it waits for an earlier turn, so Ctrl-C has nothing to cancel. */
static int show_refresh(const moor_progress *progress, void *unused)
{
    if (!strcmp(progress->step, "wait")) {
        signal(SIGINT, SIG_DFL);
        if (was_interrupted())
            raise(SIGINT);
    }
    return print_progress(progress, unused);
}

static int take_turn(const arguments *args, moor_session *session, const char *prompt)
{
    struct sigaction on_interrupt;
    sigaction(SIGINT, NULL, &on_interrupt);
    moor_turn *turn;
    moor_error *error = moor_session_prompt(
        session, prompt,
        MOOR_INIT(moor_prompt_options, .turn_id = text_option(args, OPT_TURN),
                  .attachments = attachments_from(args),
                  .timeout = seconds_option(args, OPT_TIMEOUT),
                  .idle_timeout = seconds_option(args, OPT_IDLE_TIMEOUT),
                  .refresh = wants_refresh(args, session), .on_progress = show_refresh),
        &turn);
    if (!was_interrupted())
        sigaction(SIGINT, &on_interrupt, NULL);
    if (error)
        return conclude(args, error);
    if (!text_option(args, OPT_SESSION) && !text_option(args, OPT_JSON))
        print(stderr, DIM, "To come back to this session: %s\n\n",
              suggest(args, "attach", moor_session_id(session)));
    int status =
        text_option(args, OPT_DETACH) ? detach(args, turn) : follow_turn(args, session, turn);
    moor_turn_close(turn);
    return status;
}

static int drive_turn(const arguments *args, moor_session *session, const char *prompt)
{
    static const int statuses[] = {
        [MOOR_TURN_RUNNING] = EXIT_RUNNING,   [MOOR_TURN_WAITING] = EXIT_WAITING,
        [MOOR_TURN_COMPLETED] = EXIT_SUCCESS, [MOOR_TURN_FAILED] = EXIT_FAILURE,
        [MOOR_TURN_CANCELLED] = EXIT_FAILURE,
    };
    moor_result *result;
    moor_error *error =
        moor_session_drive(session, text_option(args, OPT_TURN), prompt,
                           MOOR_INIT(moor_drive_options, .attachments = attachments_from(args),
                                     .timeout = seconds_option(args, OPT_TIMEOUT),
                                     .idle_timeout = seconds_option(args, OPT_IDLE_TIMEOUT),
                                     .refresh = wants_refresh(args, session)),
                           &result);
    if (error)
        return conclude(args, error);
    print_result_json(result);
    int status = statuses[result->status];
    moor_result_free(result);
    return status;
}

static int with_prompt(moor_client *client, const arguments *args,
                       int (*take)(const arguments *, moor_session *, const char *))
{
    const char *prompt = strcmp(args->operands[0], "-") ? args->operands[0] : read_prompt(args);
    if (!prompt[strspn(prompt, " \t\r\n")])
        bad_usage(args, "the prompt is empty");

    moor_session *session;
    moor_error *error = start_session(client, args, &session);
    int status = error ? report_no_start(args, error) : take(args, session, prompt);
    moor_session_close(session);
    return status;
}

int run_command(moor_client *client, const arguments *args)
{
    const char *store = text_option(args, OPT_STORE);
    store = store ? store : getenv("MOORAGE_STORE");
    if (text_option(args, OPT_DETACH) && store && !strcmp(store, "memory:"))
        bad_usage(args, "--detach cannot go with a store in memory, which ends with this command");
    return with_prompt(client, args, take_turn);
}

int drive_command(moor_client *client, const arguments *args)
{
    if (!text_option(args, OPT_SESSION) || !text_option(args, OPT_TURN))
        bad_usage(args, "each pass must name the same --session and --turn");
    return with_prompt(client, args, drive_turn);
}

static int show_turn(const arguments *args, moor_session *session, const char *id)
{
    if (!id) {
        print(stderr, PLAIN, "The session has no turn yet.\n");
        if (text_option(args, OPT_JSON))
            puts("{\"result\":null}");
        return EXIT_SUCCESS;
    }
    moor_turn *turn;
    moor_error *error = moor_session_turn(session, id, &turn);
    int status = error ? conclude(args, error) : follow_turn(args, session, turn);
    moor_turn_close(turn);
    return status;
}

/* Watching wakes nothing, so without a word this would look like a turn that hangs. */
static void note_if_paused(moor_client *client, const arguments *args,
                           const moor_session_info *session)
{
    moor_sandbox *sandbox = NULL;
    moor_sandbox_info *info = NULL;
    if (session->status == MOOR_SESSION_STATUS_RUNNING)
        moor_error_free(moor_client_sandbox(client, session->sandbox, NULL, &sandbox));
    if (sandbox)
        moor_error_free(moor_sandbox_describe(
            sandbox, MOOR_INIT(moor_sandbox_describe_options, .deadline = 1), &info));
    if (info && info->status == MOOR_SANDBOX_STATUS_PAUSED)
        print(stderr, YELLOW, "Its sandbox is paused. If the turn does not go on, run: %s\n",
              suggest(args, "sandbox resume", session->id));
    moor_sandbox_info_free(info);
    moor_sandbox_close(sandbox);
}

int attach_command(moor_client *client, const arguments *args)
{
    const char *turn = text_option(args, OPT_TURN);
    moor_session *session;
    moor_session_info *info;
    moor_error *error = attach_session(client, args, args->operands[0], &session, &info);
    if (!error)
        note_if_paused(client, args, info);
    int status = error ? conclude(args, error) : show_turn(args, session, turn ? turn : info->turn);
    moor_session_info_free(info);
    moor_session_close(session);
    return status;
}
