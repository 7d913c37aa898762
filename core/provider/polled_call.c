#include "provider/polled_call.h"

enum { FIRST_RETRY_MS = 50, LAST_RETRY_MS = 12800 };

#define NO_INPUT_REPLY "moorage-got-no-input"

/* `read` takes no more than its line, so the rest of the input is left for the script. */
static const char call_prelude[] =
    MR_POLLED_NEWLINE "IFS= read -r moor_line || { printf " NO_INPUT_REPLY
                      "; exit; }\n"
                      "eval \"$moor_line\"\n"
                      "refuse() { printf '%s%s %s' \"$moor_refusal\" \"$1\" \"$2\"; exit; }\n";

/* Their addresses are the values in `connections`. */
static char connection_pending, connection_made;

static mr_polled *polled_of(const mr_box *box)
{
    return MR_OWNER(box->provider, mr_polled, provider);
}

moor_sandbox_ref mr_polled_ref(const mr_box *box)
{
    return (moor_sandbox_ref){.struct_size = sizeof(moor_sandbox_ref),
                              .id = box->id,
                              .reference = box->layout ? box->layout->reference : NULL};
}

void mr_polled_set_connected(const mr_box *box, bool connected)
{
    mr_polled *polled = polled_of(box);
    if (!connected)
        mr_table_remove(polled->connections, box->id);
    else if (polled->methods->connect)
        mr_table_set(polled->connections, box->id, &connection_made);
    mr_signal_raise(&polled->connected);
}

static int call_connect(void *box)
{
    const moor_provider *methods = polled_of(box)->methods;
    moor_sandbox_ref ref = mr_polled_ref(box);
    return methods->connect(methods->self, &ref);
}

static int connect_once(const mr_box *box)
{
    mr_polled *polled = polled_of(box);
    while (mr_table_get(polled->connections, box->id) == &connection_pending)
        MR_TRY(mr_signal_wait(&polled->connected, MR_NEVER));
    if (!polled->methods->connect || mr_table_get(polled->connections, box->id))
        return 0;
    mr_table_set(polled->connections, box->id, &connection_pending);
    int code = mr_scoped(call_connect, (void *)box);
    mr_polled_set_connected(box, code == 0);
    return code;
}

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

static void add_line_arguments(mr_buf *line, const char *const *words)
{
    mr_buf_puts(line, "set --");
    MR_EACH (const char, word, words)
        add_line_word(line, word);
}

static bool is_shell_name(const char *name)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    return *name && !name[strspn(name, allowed)] && !strchr("0123456789", *name);
}

int mr_polled_command(const mr_box *box, const mr_command *command, const char **line)
{
    mr_buf *text = mr_buf_new();
    add_line_arguments(text, command->argv);
    mr_buf_puts(text, "; export");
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

static int fail_as_refused(const char *refusal)
{
    const char *message;
    if ((message = mr_after(refusal, "invalid ")))
        return mr_fail(MOOR_INVALID, "%s", message);
    if ((message = mr_after(refusal, "not_found ")))
        return mr_fail(MOOR_NOT_FOUND, "%s", message);
    message = mr_after(refusal, "unavailable ");
    return mr_fail(MOOR_UNAVAILABLE, "%s", message ? message : refusal);
}

int mr_polled_call(const mr_box *box, const mr_polled_script *script, moor_exec_result *result)
{
    MR_TRY(connect_once(box));
    const char *refusal_mark = mr_random_id();
    mr_buf *input = mr_buf_new();
    mr_buf_printf(input, "moor_refusal=%s; ", refusal_mark);
    add_line_arguments(input, script->args);
    mr_buf_puts(input, "\n");
    mr_buf_add(input, script->input.data, script->input.size);

    const moor_provider *methods = polled_of(box)->methods;
    moor_sandbox_ref ref = mr_polled_ref(box);
    const moor_command *command =
        MOOR_INIT(moor_command, .sandbox = &ref,
                  .argv = MOOR_LIST("sh", "-c", mr_format("%s%s", call_prelude, script->text)),
                  .input = input->data, .input_size = input->size);
    moor_command_result ended = {.struct_size = sizeof ended};
    for (int64_t pause = FIRST_RETRY_MS;; pause *= 2) {
        int code = methods->run(methods->self, command, &ended);
        if (!code)
            break;
        if (!script->repeatable || code != MOOR_UNAVAILABLE || pause > LAST_RETRY_MS)
            return code;
        MR_TRY(mr_sleep(pause));
    }

    *result = (moor_exec_result){
        .exit_code = ended.exit_code,
        .out = mr_memdup(ended.out, ended.out_size),
        .out_size = ended.out_size,
        .err = mr_memdup(ended.err, ended.err_size),
        .err_size = ended.err_size,
    };
    if (mr_equal(result->out, NO_INPUT_REPLY))
        return mr_fail(MOOR_PLUGIN, "provider %s did not pass the command's input on",
                       box->provider->name);
    const char *refusal = mr_after(result->out, refusal_mark);
    return refusal ? fail_as_refused(refusal) : 0;
}

int mr_polled_ask(const mr_box *box, const char *what, const mr_polled_script *script,
                  mr_bytes *output)
{
    moor_exec_result result;
    MR_TRY(mr_polled_call(box, script, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return mr_expect_success(&result, what);
}
