/* Starting a durable process, once however often it is asked for. */
#include "base/versioned_json.h"
#include "process/process.h"
#include "sandbox/secrets.h"
#include "sandbox/users.h"

enum { LONGEST_PROCESS_ID = 1024 };

static const mr_field process_spec_fields[] = {
    MR_FIELD(mr_process_spec, id, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_process_spec, argv, MR_STRING, MR_LIST | MR_REQUIRED, NULL),
    MR_FIELD(mr_process_spec, cwd, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_process_spec, terminal, MR_BOOL, 0, NULL),
    MR_FIELD(mr_process_spec, started, MR_INT, 0, NULL),
    {0},
};
const mr_type mr_process_spec_type = MR_RECORD_TYPE(mr_process_spec, process_spec_fields);

const char *mr_durable_folder(const mr_sandbox *sandbox, const char *folder)
{
    return folder ? mr_sandbox_path(sandbox, folder) : mr_sandbox_state(sandbox, "processes");
}

int mr_durable_new(const mr_sandbox *sandbox, const char *folder, const char *id, mr_durable **out)
{
    mr_durable *process = *out = MR_NEW(mr_durable);
    if (!*id || strlen(id) > LONGEST_PROCESS_ID || !mr_utf8_valid(mr_text(id)))
        return mr_fail(MOOR_INVALID, "id: must be 1 to %d bytes of UTF-8", LONGEST_PROCESS_ID);
    process->sandbox = sandbox;
    process->id = id;
    process->journal =
        mr_journal_new(&sandbox->box, mr_durable_folder(sandbox, folder), id, &process->grown);
    return 0;
}

int mr_durable_load(mr_client *client, const char *sandbox, const char *folder, const char *id,
                    mr_durable **out)
{
    mr_sandbox *loaded;
    MR_TRY(mr_sandbox_load(client, sandbox, &loaded));
    return mr_durable_new(loaded, folder, id, out);
}

static int plan_command(const mr_durable *process, const char *const *argv,
                        const moor_spawn_options *options, mr_command *command)
{
    const mr_journal *journal = process->journal;
    mr_list *words = mr_list_new(), *env = mr_list_new();
    const char *path = "";
    MR_EACH (const char, entry, options->env) {
        if (mr_after(entry, "PATH="))
            path = entry;
        else
            mr_list_add(env, entry);
    }
    if (!options->terminal)
        mr_list_add(words, "setsid"); /* so that `kill 0` spares the supervisor */
    const char *tree = mr_format("%s" MR_COMMAND_TREE, mr_journal_tree(journal));
    mr_script enter = {.text = mr_sh_process_enter, MOOR_LIST(journal->control, tree, path)};
    mr_list_extend(words, mr_script_argv(&enter));
    MR_TRY(mr_command_as(process->sandbox, options->user, &argv));
    mr_list_extend(words, argv);
    *command = (mr_command){mr_items(words), options->cwd, mr_items(env)};
    return options->terminal ? mr_terminal_wrap(journal, options->terminal, command) : 0;
}

static int check_same_command(const mr_process_spec *wanted, const char *first_text)
{
    mr_process_spec first = {0};
    bool same = mr_decode_stored(&mr_process_spec_type, first_text, &first) == 0 &&
                first.terminal == wanted->terminal &&
                mr_length(first.argv) == mr_length(wanted->argv);
    for (size_t i = 0; same && first.argv[i]; i++)
        same = mr_equal(first.argv[i], mr_utf8_repair(mr_text(wanted->argv[i])).data);
    return same ? 0
                : mr_fail(MOOR_CONFLICT,
                          "the id \"%.200s\" is taken by another command; remove that first",
                          wanted->id);
}

static int discard_unstarted(void *journal)
{
    return mr_journals_delete((const mr_journal *[]){journal, NULL});
}

int mr_durable_start(mr_durable *process, const char *const *argv,
                     const moor_spawn_options *options)
{
    MR_SCOPE;
    mr_journal *journal = process->journal;
    if (!argv[0])
        return mr_fail(MOOR_INVALID, "argv: must name a program");
    MR_TRY(mr_check_variables(options->env, "env"));
    mr_command command;
    MR_TRY(plan_command(process, argv, options, &command));

    mr_process_spec spec = {process->id, argv, mr_sandbox_path(process->sandbox, options->cwd),
                            options->terminal != NULL, mr_wall_time()};
    const char *input = options->open_input || options->terminal ? "open" : "closed";
    mr_script claim = {"recording the process", mr_sh_process_claim,
                       MOOR_LIST(journal->control, journal->output, journal->errors, input),
                       mr_text(mr_encode_stored(&mr_process_spec_type, &spec)), .builtin = "claim"};
    mr_bytes reply;
    MR_TRY(mr_script_run(&journal->box, &claim, &reply));
    if (!reply.size)
        return 0;
    const char *first = mr_trim(reply);
    bool is_first = mr_equal(first, "first");
    if (!is_first)
        MR_TRY(check_same_command(&spec, first));

    /* Even if it was claimed before, since that host may have died at this point. */
    int code = mr_journal_supervise(journal, mr_sandbox_command(process->sandbox, &command));
    if ((code == MOOR_INVALID || code == MOOR_LIMIT) && is_first)
        mr_clean_up(discard_unstarted, journal);
    return code;
}

int mr_sandbox_spawn_process(const mr_sandbox *sandbox, const char *const *argv,
                             const moor_spawn_options *options, moor_process *out)
{
    out->sandbox = sandbox->id;
    out->id = options->id ? options->id : mr_random_id();
    mr_durable *process;
    MR_TRY(mr_durable_new(sandbox, NULL, out->id, &process));
    return mr_durable_start(process, argv, options);
}
