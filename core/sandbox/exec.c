/* Commands in a sandbox: the user's, and Moorage's own scripts. */
#include <fcntl.h>
#include <limits.h>

#include "base/errno_names.h"
#include "guest/process_tree.h"
#include "sandbox/lifecycle.h"
#include "sandbox/secrets.h"
#include "sandbox/users.h"

/* It replaces the mark of a `local` keeper, which is the id, so it has to start with that. */
const char *mr_sandbox_mark(const mr_sandbox *sandbox)
{
    return mr_format("%s-commands", sandbox->box.id);
}

const mr_command *mr_sandbox_command(const mr_sandbox *sandbox, const mr_command *command)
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

    mr_command *whole = MR_NEW(mr_command);
    *whole = *command;
    whole->argv = mr_items(argv);
    whole->env = mr_items(env);
    whole->cwd = mr_sandbox_path(sandbox, command->cwd);
    return whole;
}

int mr_sandbox_run_bare(const mr_sandbox *sandbox, mr_command command,
                        const moor_exec_options *options, moor_exec_result *result)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_process *process;
    command.has_input = options->input_size || options->input_fd;
    mr_sandbox_keep_alive(sandbox);
    int code = sandbox->box.provider->spawn(&sandbox->box, &command, &process);
    if (code)
        return code == MOOR_INVALID ? mr_with_cause(mr_cause_in(mr_failed()->message)) : code;
    MR_WITHIN(result_scope);
    return mr_process_finish(process, options, result);
}

int mr_sandbox_run(const mr_sandbox *sandbox, const char *const *argv,
                   const moor_exec_options *options, moor_exec_result *result)
{
    mr_command command = {argv, options->cwd, options->env};
    return mr_sandbox_run_bare(sandbox, *mr_sandbox_command(sandbox, &command), options, result);
}

int mr_sandbox_stream(const mr_sandbox *sandbox, mr_script script, bool has_input,
                      mr_script_stream **out)
{
    mr_process *process;
    script.on_files = true;
    script.runner = sandbox->as_user;
    MR_TRY(mr_script_start(&sandbox->box, &script, has_input, &process));
    *out = mr_script_stream_new(&script, process);
    return 0;
}

int mr_sandbox_script(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *output)
{
    mr_script as_user = *script;
    as_user.runner = sandbox->as_user;
    return mr_script_run(&sandbox->box, &as_user, output);
}

int mr_sandbox_exec(const mr_sandbox *sandbox, const char *const *argv,
                    const moor_exec_options *options, moor_exec_result *out)
{
    if (!argv[0])
        return mr_fail(MOOR_INVALID, "argv: must name a program");
    if (options->input_fd < 0 || options->input_fd > INT_MAX ||
        (options->input_fd && fcntl((int)options->input_fd, F_GETFD) < 0))
        return mr_fail(MOOR_INVALID, "input_fd: is not an open descriptor");
    MR_TRY(mr_check_variables(options->env, "env"));
    MR_TRY(mr_command_as(sandbox, options->user, &argv));
    return mr_sandbox_run(sandbox, argv, options, out);
}
