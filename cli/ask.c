#include "ask.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "form.h"
#include "memory.h"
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
        if ((*requests)->schema)
            print_indented(stderr, DIM, "  ", (*requests)->schema);
        print(stderr, PLAIN, "  %s %" PRId64 " allow%s\n", suggest(args, "answer", session),
              (*requests)->id,
              (*requests)->schema ? " --content JSON    # or deny" : "    # or always, or deny");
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

static moor_decision parse_decision(const char *line)
{
    if (parse_choice("y|Y|yes|allow", line))
        return MOOR_DECISION_ALLOW;
    if (parse_choice("a|A|always", line))
        return MOOR_DECISION_ALWAYS;
    return parse_choice("n|N|no|deny", line) ? MOOR_DECISION_DENY : 0;
}

typedef struct {
    moor_session *session;
    moor_turn *turn;
    const moor_request *request;
    bool *can_ask;
    char line[4096];
} dialogue;

/* False if no answer will be typed. */
static bool read_line(dialogue *self)
{
    if (!await_line(self->session, self->turn, self->request->id))
        return false;
    ssize_t size = read(STDIN_FILENO, self->line, sizeof self->line - 1);
    if (size <= 0) {
        print(stderr, PLAIN, "\n");
        *self->can_ask = false;
        return false;
    }
    self->line[size] = '\0';
    self->line[strcspn(self->line, "\r\n")] = '\0';
    return true;
}

static bool ask_permission(dialogue *self, moor_answer_options *answer)
{
    while (!answer->decision) {
        print(stderr, YELLOW, "Allow? [y]es, [a]lways, [n]o: ");
        if (!read_line(self))
            return false;
        answer->decision = parse_decision(self->line);
    }
    return true;
}

/* `*json` is NULL for a field that was left empty. */
static bool ask_field(dialogue *self, const moor_form_field *field, const char **json)
{
    do {
        print_field_prompt(field);
        if (!read_line(self))
            return false;
        *json = *self->line ? field_value(field, self->line) : NULL;
    } while (*self->line && !*json);
    return true;
}

/* A form that is left wholly empty declines the question. */
static bool ask_form(dialogue *self, moor_answer_options *answer)
{
    const char *members = NULL;
    for (const moor_form_field *const *field = self->request->fields; *field; field++) {
        const char *json;
        if (!ask_field(self, *field, &json))
            return false;
        if (json)
            members = format("%s%s%s:%s", members ? members : "", members ? "," : "",
                             json_string((*field)->name), json);
    }
    answer->content = members ? format("{%s}", members) : NULL;
    answer->decision = members ? 0 : MOOR_DECISION_DENY;
    return true;
}

moor_error *ask(moor_session *session, moor_turn *turn, const moor_request *request, bool *can_ask)
{
    dialogue self = {session, turn, request};
    moor_answer_options answer = {.struct_size = sizeof answer};
    self.can_ask = can_ask;
    print_request(request);
    if (!(request->fields[0] ? ask_form(&self, &answer) : ask_permission(&self, &answer)))
        return NULL;
    moor_error *error = moor_session_answer(session, request->id, &answer);
    if (!error || error->code != MOOR_NOT_FOUND)
        return error;
    print(stderr, DIM, "(settled elsewhere first)\n");
    moor_error_free(error);
    return NULL;
}
