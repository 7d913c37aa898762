#include "ask.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "terminal.h"

enum { INPUT_WIDTH = 2000, RECHECK_MS = 200 };

bool has_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

static void print_request(const moor_request *request)
{
    print(stderr, YELLOW, "The agent asks: ");
    print_inline(stderr, BOLD, request->title, SIZE_MAX);
    print(stderr, PLAIN, "\n");
    if (request->input && strcmp(request->input, "{}")) {
        print(stderr, PLAIN, "  ");
        print_inline(stderr, DIM, request->input, INPUT_WIDTH);
        print(stderr, PLAIN, "\n");
    }
}

void explain_requests(const arguments *args, const char *session,
                      const moor_request *const *requests)
{
    for (; requests && *requests; requests++) {
        print_request(*requests);
        print(stderr, PLAIN, "  %s %" PRId64 " allow    # or always, or deny\n",
              suggest(args, "answer", session), (*requests)->id);
    }
    print(stderr, PLAIN, "There is no terminal to ask. After answering, carry on with:\n  %s\n",
          suggest(args, "attach", session));
}

/* Whether the turn still waits on the request. It is folded again only if the log has grown. */
static bool is_open(moor_session *session, moor_turn *turn, int64_t request, int64_t *checked_seq)
{
    moor_session_info *info;
    moor_error_free(moor_session_describe(session, NULL, &info));
    bool open = info && info->last_seq == *checked_seq;
    if (info && !open) {
        moor_result *result;
        moor_error_free(moor_turn_peek(turn, NULL, &result));
        for (size_t i = 0; result && result->requests && result->requests[i]; i++)
            open |= result->requests[i]->id == request;
        moor_result_free(result);
        *checked_seq = info->last_seq;
    }
    moor_session_info_free(info);
    return open;
}

/* False if the question is overtaken before a line is typed. */
static bool await_line(moor_session *session, moor_turn *turn, int64_t request)
{
    int64_t checked_seq = 0;
    while (!was_interrupted()) {
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, RECHECK_MS) > 0)
            return true;
        if (!is_open(session, turn, request, &checked_seq)) {
            /* Half an answer to this question must not become the answer to the next. */
            tcflush(STDIN_FILENO, TCIFLUSH);
            print(stderr, DIM, "(settled elsewhere)");
            break;
        }
    }
    print(stderr, PLAIN, "\n");
    return false;
}

static moor_decision parse_decision(char *line)
{
    line[strcspn(line, "\r\n")] = '\0';
    if (parse_choice("y|Y|yes|allow", line))
        return MOOR_DECISION_ALLOW;
    if (parse_choice("a|A|always", line))
        return MOOR_DECISION_ALWAYS;
    return parse_choice("n|N|no|deny", line) ? MOOR_DECISION_DENY : 0;
}

moor_error *ask(moor_session *session, moor_turn *turn, const moor_request *request, bool *can_ask)
{
    moor_decision decision = 0;
    print_request(request);
    while (!decision) {
        char line[256] = "";
        print(stderr, YELLOW, "Allow? [y]es, [a]lways, [n]o: ");
        if (!await_line(session, turn, request->id))
            return NULL;
        if (read(STDIN_FILENO, line, sizeof line - 1) <= 0) {
            print(stderr, PLAIN, "\n");
            *can_ask = false;
            return NULL;
        }
        decision = parse_decision(line);
    }
    moor_error *error = moor_session_answer(session, request->id,
                                            MOOR_INIT(moor_answer_options, .decision = decision));
    if (!error || error->code != MOOR_NOT_FOUND)
        return error;
    print(stderr, DIM, "(settled elsewhere first)\n");
    moor_error_free(error);
    return NULL;
}
