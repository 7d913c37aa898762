#include "provider/remote/resident.h"

#include "io/retry.h"
#include "provider/remote/round_trip.h"
#include "provider/remote/streamed.h"

enum {
    SHELL_IDLE_MS = 30000,
    MOST_IDLE_SHELLS = 32,
    MOST_IDLE_IN_SANDBOX = 2, /* a session reads and writes at the same time */
    LEAST_PATIENCE_MS = 100,
    MOST_PATIENCE_MS = 1000,
};

typedef struct {
    mr_link link;
    mr_arena *arena; /* which holds this too */
    mr_box box;
    mr_process *connection;
    int64_t patience; /* for an answer: about what it would cost to start another */
    int64_t expires;
} resident_shell;

static resident_shell *shell_at(mr_link *link)
{
    return MR_OWNER(link, resident_shell, link);
}

/* It may wait. */
static void close_shell(resident_shell *shell)
{
    mr_unlink(&shell->link);
    mr_arena_free(shell->arena);
}

static bool shell_serves(const resident_shell *shell, const mr_box *box)
{
    return mr_equal(shell->box.id, box->id) && mr_equal(shell->box.site, box->site);
}

/* Gives the one that was used last, so that any other expires. */
static resident_shell *take_idle_shell(const mr_box *box)
{
    resident_shell *found = NULL;
    for (mr_link *link = mr_remote_of(box)->idle_shells.first; link; link = link->next)
        if (shell_serves(shell_at(link), box))
            found = shell_at(link);
    if (found)
        mr_unlink(&found->link);
    return found;
}

void mr_resident_close(const mr_box *box)
{
    for (resident_shell *shell; (shell = take_idle_shell(box));)
        close_shell(shell);
}

/* A task for as long as any shell is idle. When the client closes, it ends them all. */
static int sweep_shells(void *arg)
{
    mr_remote *remote = arg;
    while (remote->idle_shells.first) {
        resident_shell *oldest = shell_at(remote->idle_shells.first);
        if (mr_task_check() || mr_now() >= oldest->expires)
            close_shell(oldest);
        else
            mr_wait(oldest->expires);
    }
    remote->sweeping = false;
    return 0;
}

static void keep_idle_shell(resident_shell *shell)
{
    mr_remote *remote = mr_remote_of(&shell->box);
    int everywhere = 0, here = 0;
    for (mr_link *link = remote->idle_shells.first; link; link = link->next, everywhere++)
        here += shell_serves(shell_at(link), &shell->box);
    shell->expires = mr_now() + SHELL_IDLE_MS;
    mr_chain_append(&remote->idle_shells, &shell->link);
    remote->sweeping = remote->sweeping || mr_task_start(sweep_shells, remote, NULL);
    if (!remote->sweeping || here == MOST_IDLE_IN_SANDBOX)
        close_shell(shell);
    else if (everywhere == MOST_IDLE_SHELLS)
        close_shell(shell_at(remote->idle_shells.first));
}

/* One script, and the shell that it has to itself. */
typedef struct {
    const mr_box *box;
    const char *token, *request;
    resident_shell *shell;
    mr_process *process;
} shell_call;

static void drop_shell(void *arg)
{
    shell_call *call = arg;
    if (call->shell)
        close_shell(call->shell);
    call->shell = NULL;
}

/* What printf turns back into these bytes. */
static const char *as_printf_format(mr_bytes data)
{
    mr_buf *format = mr_buf_new();
    for (size_t i = 0; i < data.size; i++) {
        unsigned char byte = (unsigned char)data.data[i];
        if (byte < ' ' || byte > '~' || strchr("\\%-", byte))
            mr_buf_printf(format, "\\%03o", byte);
        else
            mr_buf_add(format, &byte, 1);
    }
    return format->data;
}

static const char *describe_call(const char *token, const mr_script *script)
{
    return mr_format(
        "%s; serve \"$@\"; set --\n",
        mr_remote_arguments(mr_concat(
            MOOR_LIST(token, as_printf_format(script->input), script->text), script->args)));
}

/* An old connection's silence is no sign that the service is down. */
static bool idle_shell_answers(shell_call *call)
{
    call->process = mr_streamed_new(call->box, call->shell->connection, call->token);
    MR_SCOPE;
    mr_outage before = *mr_task_outage();
    mr_deadline(mr_now() + call->shell->patience);
    if (!mr_streamed_begin(call->process, call->request))
        return true;
    *mr_task_outage() = before;
    return false;
}

static int connect_shell(const mr_box *box, resident_shell **out)
{
    MR_SCOPE;
    resident_shell *shell = MR_NEW(resident_shell);
    shell->box = (mr_box){box->provider, mr_strdup(box->id), .site = mr_strdup(box->site)};
    mr_box asking = *box;
    asking.site = shell->box.site; /* the connection may point into it */
    MR_TRY(mr_remote_of(box)->connect(&asking, MOOR_LIST("sh"), &shell->connection));
    shell->arena = mr_scope_keep();
    *out = shell;
    return 0;
}

static int start_shell(shell_call *call)
{
    int64_t began = mr_now();
    MR_TRY(connect_shell(call->box, &call->shell));
    call->process = mr_streamed_new(call->box, call->shell->connection, call->token);
    MR_TRY(
        mr_streamed_begin(call->process, mr_format("%s%s", mr_sh_remote_resident, call->request)));
    call->shell->patience = MR_MIN(LEAST_PATIENCE_MS + mr_now() - began, MOST_PATIENCE_MS);
    return 0;
}

/* From here on the script may have run, so it is not asked for again. */
static int finish_call(const shell_call *call, moor_exec_result *result)
{
    const mr_remote *remote = mr_remote_of(call->box);
    mr_process *connection = call->shell->connection;
    if (remote->caught_up)
        remote->caught_up(connection);
    int code = connection->write(connection, mr_text("\n"));
    MR_TRY(code == MOOR_CLOSED ? mr_task_check() : code); /* reading will say how it ended */
    return mr_process_finish(call->process, &(moor_exec_options){0}, result);
}

int mr_resident_run(const mr_box *box, const mr_script *script, moor_exec_result *result)
{
    MR_TRY(mr_task_check());
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    shell_call *call = MR_NEW(shell_call);
    *call = (shell_call){box, mr_random_id()};
    call->request = describe_call(call->token, script);
    mr_defer(drop_shell, call);
    call->shell = take_idle_shell(box);
    if (!call->shell || !idle_shell_answers(call)) {
        drop_shell(call);
        MR_TRY(mr_task_check());
        MR_TRY(start_shell(call));
    }
    MR_WITHIN(result_scope);
    MR_TRY(finish_call(call, result));
    keep_idle_shell(call->shell);
    call->shell = NULL;
    return 0;
}
