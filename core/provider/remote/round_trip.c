#include "provider/remote/round_trip.h"

#include "io/retry.h"
#include "provider/remote/resident.h"
#include "provider/remote/streamed.h"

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

static int call_afresh(const mr_box *box, const mr_script *script, moor_exec_result *result)
{
    mr_buf *input = mr_buf_new();
    mr_buf_printf(input, "%s\n", mr_remote_arguments(script->args));
    mr_buf_add(input, script->input.data, script->input.size);
    const mr_remote *remote = mr_remote_of(box);
    const char *const *argv =
        MOOR_LIST("sh", "-c", mr_format("%s%s", mr_sh_remote_call, script->text));
    return (remote->run ? remote->run : mr_streamed_run)(box, argv, mr_buf_bytes(input), result);
}

int mr_remote_call(const mr_box *box, const mr_script *script, moor_exec_result *result)
{
    bool is_resident = mr_remote_of(box)->connect && script->input.size <= MR_RESIDENT_INPUT_MAX;
    *result = (moor_exec_result){0};
    MR_TRY((is_resident ? mr_resident_run : call_afresh)(box, script, result));
    mr_outage_end();

    result->out = mr_memdup(result->out, result->out_size);
    if (!is_resident && mr_equal(result->out, "moorage-got-no-input"))
        return mr_fail(MOOR_PLUGIN, "provider %s did not pass the command's input on",
                       box->provider->name);
    return 0;
}

int mr_remote_ask(const mr_box *box, const mr_script *script, mr_bytes *output)
{
    moor_exec_result result;
    MR_TRY(mr_remote_call(box, script, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return mr_script_outcome(script->what, &result);
}

int mr_remote_kill(const mr_box *box, const char *tree)
{
    MR_SCOPE;
    mr_script script = {"killing the command", mr_sh_tree_kill, MOOR_LIST(tree)};
    return mr_remote_ask(box, &script, NULL);
}

int mr_remote_launch(const mr_box *box, const mr_script *script)
{
    MR_SCOPE;
    moor_exec_result result;
    MR_TRY(mr_remote_call(box, script, &result));
    MR_TRY(mr_script_failure((mr_bytes){result.err, result.err_size}));
    return mr_expect_success(&result, script->what);
}
