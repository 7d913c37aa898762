/* Commands in a sandbox: the user's, and Moorage's own scripts. */
#include <fcntl.h>
#include <limits.h>

#include "base/cause.h"
#include "provider/tree.h"
#include "sandbox/lifecycle.h"
#include "sandbox/operations.h"
#include "sandbox/secrets.h"
#include "sandbox/users.h"

/* A sandbox that has been tampered with must not hold up its host for ever, nor flood it. */
enum { SCRIPT_MS = 120000, SCRIPT_REPLY_MIB = 32 };

/* It replaces the mark of a `local` keeper, which is the id, so it has to start with that. */
const char *mr_sandbox_mark(const mr_sandbox *sandbox)
{
    return mr_format("%s-commands", sandbox->box.id);
}

int mr_sandbox_spawn(const mr_sandbox *sandbox, const mr_command *command, mr_process **out)
{
    mr_list *argv = mr_list_new(), *env = mr_list_new();
    if (mr_length(sandbox->record.secret_names)) {
        const char *secrets = mr_secrets_path(sandbox, MR_SANDBOX_SECRETS);
        mr_list_extend(argv, MOOR_LIST("sh", "-c", ". \"$1\"; shift; exec \"$@\"", "sh", secrets));
    }
    mr_list_extend(argv, command->argv);
    mr_list_extend(env, sandbox->record.env);
    mr_list_extend(env, command->env);
    mr_list_add(env, mr_format(MR_OUTER_TREE_VARIABLE "=%s", mr_sandbox_mark(sandbox)));

    mr_command whole = *command;
    whole.argv = mr_items(argv);
    whole.env = mr_items(env);
    whole.cwd = mr_sandbox_path(sandbox, command->cwd);
    if (!command->detach)
        mr_sandbox_keep_alive(sandbox);
    int code = sandbox->box.provider->spawn(&sandbox->box, &whole, out);
    return code == MOOR_INVALID ? mr_with_cause(mr_cause_in(mr_failed()->message)) : code;
}

int mr_sandbox_run(const mr_sandbox *sandbox, const char *const *argv,
                   const moor_exec_options *options, moor_exec_result *result)
{
    mr_command command = {argv, options->cwd, options->env,
                          .has_input = options->input_size || options->input_fd};
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_process *process;
    MR_TRY(mr_sandbox_spawn(sandbox, &command, &process));
    MR_WITHIN(result_scope);
    return mr_process_finish(process, options, result);
}

static mr_command script_command(const mr_sandbox *sandbox, const mr_script *script, bool has_input)
{
    mr_list *argv = mr_list_new();
    mr_list_extend(argv, sandbox->as_user);
    mr_list_extend(argv, MOOR_LIST("sh", "-c", script->text, "sh"));
    mr_list_extend(argv, script->args);
    return (mr_command){.argv = mr_items(argv), .cwd = "/", .has_input = has_input};
}

int mr_sandbox_start_script(const mr_sandbox *sandbox, const mr_script *script, bool has_input,
                            mr_process **out)
{
    mr_command command = script_command(sandbox, script, has_input);
    return sandbox->box.provider->spawn(&sandbox->box, &command, out);
}

static int run_script(const mr_sandbox *sandbox, const mr_script *script, moor_exec_result *result)
{
    const mr_box *box = &sandbox->box;
    mr_command command = script_command(sandbox, script, script->input.size > 0);
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_deadline(mr_now() + SCRIPT_MS);
    mr_process *process = NULL;
    if (!box->provider->run)
        MR_TRY(box->provider->spawn(box, &command, &process));

    MR_WITHIN(result_scope);
    if (!process)
        return box->provider->run(box, &command, script->input, result);
    moor_exec_options options = {.input = script->input.data, .input_size = script->input.size};
    return mr_process_finish(process, &options, result);
}

int mr_sandbox_script(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *output)
{
    if (sandbox->only_remains)
        return mr_fail(MOOR_NOT_FOUND, "sandbox %s has ended", sandbox->id);
    moor_exec_result result = {0};
    int code = run_script(sandbox, script, &result);
    if (code == MOOR_DEADLINE && !mr_task_check())
        return mr_fail(MOOR_UNAVAILABLE, "%s took more than %d s", script->what, SCRIPT_MS / 1000);
    if (result.out_size > (size_t)SCRIPT_REPLY_MIB << 20)
        return mr_fail(MOOR_LIMIT, "%s gave more than %d MiB", script->what, SCRIPT_REPLY_MIB);
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return code ? code : mr_expect_success(&result, script->what);
}

int mr_sandbox_read_remains(const mr_sandbox *sandbox, const char *path, mr_bytes *out)
{
    mr_buf *text = mr_buf_new();
    mr_source source;
    MR_SCOPE;
    int code = sandbox->box.provider->open_remains(&sandbox->box, path, &source);
    MR_TRY(code == MOOR_NOT_FOUND ? 0 : code);
    for (bool more = !code; more;) {
        mr_bytes piece = {0};
        MR_TRY(source.read(source.self, &piece));
        mr_buf_add(text, piece.data, piece.size);
        if (text->size > (size_t)SCRIPT_REPLY_MIB << 20)
            return mr_fail(MOOR_LIMIT, "%s is larger than %d MiB", path, SCRIPT_REPLY_MIB);
        more = piece.size > 0;
    }
    *out = mr_buf_bytes(text);
    return 0;
}

int mr_sandbox_exec(mr_host *host, const moor_sandbox *self, const char *const *argv,
                    const moor_exec_options *options, moor_exec_result *out)
{
    if (!argv[0])
        return mr_fail(MOOR_INVALID, "argv: must name a program");
    if (options->input_fd < 0 || options->input_fd > INT_MAX ||
        (options->input_fd && fcntl((int)options->input_fd, F_GETFD) < 0))
        return mr_fail(MOOR_INVALID, "input_fd: is not an open descriptor");
    MR_TRY(mr_check_variables(options->env, "env"));
    mr_sandbox *sandbox;
    MR_TRY(mr_sandbox_load(host, self->id, &sandbox));
    MR_TRY(mr_command_as(sandbox, options->user, &argv));
    return mr_sandbox_run(sandbox, argv, options, out);
}
