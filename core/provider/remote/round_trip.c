#include "provider/remote/round_trip.h"

#include "io/retry.h"
#include "provider/remote/streamed.h"

enum { FIRST_RETRY_MS = 50, MOST_CALL_TRIES = 10 };

#define NO_INPUT_REPLY "moorage-got-no-input"

/* `read` takes no more than its line, so the rest of the input is left for the script. */
static const char call_prelude[] =
    MR_REMOTE_NEWLINE "IFS= read -r moor_line || { printf " NO_INPUT_REPLY
                      "; exit; }\n"
                      "eval \"$moor_line\"\n"
                      "refuse() { printf '%s%s %s' \"$moor_refusal\" \"$1\" \"$2\"; exit; }\n";

static void add_line_word(mr_buf *line, const char *word)
{
    mr_buf_puts(line, " '");
    while (*word) {
        size_t plain = strcspn(word, "'\n");
        mr_buf_add(line, word, plain);
        word += plain;
        if (*word)
            mr_buf_puts(line, *word++ == '\n' ? "'\"$moor_nl\"'" : "'\\''");
    }
    mr_buf_puts(line, "'");
}

const char *mr_remote_arguments(const char *const *words)
{
    mr_buf *line = mr_buf_new();
    mr_buf_puts(line, "set --");
    MR_EACH (const char, word, words)
        add_line_word(line, word);
    return line->data;
}

static bool is_shell_name(const char *name)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    return *name && !name[strspn(name, allowed)] && !strchr("0123456789", *name);
}

int mr_remote_command(const mr_box *box, const mr_command *command, const char **line)
{
    mr_buf *text = mr_buf_new();
    mr_buf_printf(text, "%s; export", mr_remote_arguments(command->argv));
    add_line_word(text, mr_format("HOME=%s", box->layout->home));
    MR_EACH (const char, entry, command->env) {
        /* Only `env` could set it, and that would put its value on a command line. */
        if (!is_shell_name(mr_map_name(entry)))
            return mr_fail(MOOR_UNSUPPORTED,
                           "provider %s cannot set the variable \"%s\": use letters, digits and _",
                           box->provider->name, mr_map_name(entry));
        add_line_word(text, entry);
    }
    *line = text->data;
    return 0;
}

int mr_remote_refused(const char *refusal)
{
    const char *message;
    if ((message = mr_after(refusal, "invalid ")))
        return mr_fail(MOOR_INVALID, "%s", message);
    if ((message = mr_after(refusal, "not_found ")))
        return mr_fail(MOOR_NOT_FOUND, "%s", message);
    if ((message = mr_after(refusal, "unsupported ")))
        return mr_fail(MOOR_UNSUPPORTED, "%s", message);
    message = mr_after(refusal, "unavailable ");
    return mr_fail(MOOR_UNAVAILABLE, "%s", message ? message : refusal);
}

int mr_remote_call(const mr_box *box, const mr_remote_script *script, moor_exec_result *result)
{
    const char *refusal_mark = mr_random_id();
    mr_buf *input = mr_buf_new();
    mr_buf_printf(input, "moor_refusal=%s; %s\n", refusal_mark, mr_remote_arguments(script->args));
    mr_buf_add(input, script->input.data, script->input.size);

    const mr_remote *remote = mr_remote_of(box);
    const char *const *argv = MOOR_LIST("sh", "-c", mr_format("%s%s", call_prelude, script->text));
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        *result = (moor_exec_result){0};
        int code =
            (remote->run ? remote->run : mr_streamed_run)(box, argv, mr_buf_bytes(input), result);
        if (!code)
            break;
        if (!script->repeatable || code != MOOR_UNAVAILABLE || tries == MOST_CALL_TRIES)
            return code;
        MR_TRY(mr_retry_after(&retry, mr_backoff(tries, FIRST_RETRY_MS, MR_NEVER)));
    }
    mr_outage_end();

    result->out = mr_memdup(result->out, result->out_size);
    if (mr_equal(result->out, NO_INPUT_REPLY))
        return mr_fail(MOOR_PLUGIN, "provider %s did not pass the command's input on",
                       box->provider->name);
    const char *refusal = mr_after(result->out, refusal_mark);
    return refusal ? mr_remote_refused(refusal) : 0;
}

int mr_remote_ask(const mr_box *box, const char *what, const mr_remote_script *script,
                  mr_bytes *output)
{
    moor_exec_result result;
    MR_TRY(mr_remote_call(box, script, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return mr_expect_success(&result, what);
}
