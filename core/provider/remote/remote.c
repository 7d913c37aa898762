#include "provider/remote/remote.h"

#include "guest/kill_tree.h"
#include "provider/remote/polled.h"
#include "provider/remote/round_trip.h"
#include "provider/remote/streamed.h"

static const char run_script[] = MR_REMOTE_ENTER
    "eval \"$3\"\n"
    "exec \"$@\"\n";

/* The second setsid leads a group, so it forks. `&` would leave SIGINT ignored for good. */
static const char detach_script[] = MR_REMOTE_ENTER
    "moor_setsid=$(command -v setsid)\n"
    "eval \"$3\"\n"
    "\"$moor_setsid\" \"$moor_setsid\" -- \"$@\" </dev/null >/dev/null 2>&1\n";

/* ROOT WORKSPACE HOME STATE, of which any may be empty. It prints the last three. */
static const char folders_script[] = MR_REMOTE_NEEDS MR_REMOTE_ROOT
    "usable() { [ \"${1%/}\" ] && mkdir -p \"$1\" 2>/dev/null && [ -w \"$1\" ]; }\n"
    "workspace=$2 home=$3 state=$4\n"
    "if [ -z \"$root\" ]; then\n"
    "  for root in /var/lib/moorage /var/tmp/moorage /tmp/moorage; do\n"
    "    ! usable $root || break\n"
    "  done\n"
    "  [ \"$workspace\" ] || ! usable /workspace || workspace=/workspace\n"
    "  [ \"$home\" ] || ! usable \"$HOME\" || home=$HOME\n"
    "else\n"
    "  (umask 077; mkdir -p \"$root\")\n"
    "fi\n"
    "set -- \"${workspace:-$root/workspace}\" \"${home:-$root/home}\" \"${state:-$root/state}\"\n"
    "for folder; do\n"
    "  usable \"$folder\" || refuse invalid \"the sandbox's user cannot write to $folder\"\n"
    "done\n"
    "chmod 700 \"$3\"; printf '%s\\0' \"$@\"\n";

/* ROOT ID. The state folder goes first, so that nothing new starts. */
static const char clear_script[] = MR_REMOTE_ROOT
    "rm -rf \"$root/state\" 2>/dev/null\n"
    "kill_tree \"$2\" || refuse unavailable 'some of the processes cannot be killed'\n"
    "rm -rf \"$root\" 2>/dev/null || { chmod -R u+rwx \"$root\"; rm -rf \"$root\"; }\n";

static int call_with_command(const mr_box *box, const char *text, const mr_command *command,
                             mr_bytes input, moor_exec_result *result)
{
    const char *line;
    MR_TRY(mr_remote_command(box, command, &line));
    mr_remote_script script = {text, MOOR_LIST(box->layout->state, command->cwd, line), input};
    return mr_remote_call(box, &script, result);
}

static int remote_run(const mr_box *box, const mr_command *command, mr_bytes input,
                      moor_exec_result *result)
{
    return call_with_command(box, run_script, command, input, result);
}

static int remote_spawn(const mr_box *box, const mr_command *command, mr_process **out)
{
    if (!command->detach)
        return (mr_remote_of(box)->connect ? mr_streamed_start
                                           : mr_polled_process_start)(box, command, out);
    *out = mr_polled_process_ended();
    MR_SCOPE;
    moor_exec_result result;
    MR_TRY(call_with_command(box, detach_script, command, (mr_bytes){0}, &result));
    return mr_expect_success(&result, "detaching the command");
}

void mr_remote_init(mr_remote *remote)
{
    remote->provider.spawn = remote_spawn;
    remote->provider.run = remote_run;
    remote->provider.has_streams = remote->connect != NULL;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

int mr_remote_prepare(const mr_box *box, const char *root, moor_sandbox_layout *layout)
{
    mr_box made = *box;
    made.layout = layout;
    mr_remote_script script = {folders_script,
                               MOOR_LIST(or_empty(root), or_empty(layout->workspace),
                                         or_empty(layout->home), or_empty(layout->state))};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(&made, "preparing the sandbox", &script, &reply));
    const mr_list *list = mr_split(reply, '\0');
    const char *const *folders = mr_items(list);
    if (list->count != 3 || !mr_utf8_valid(reply) || *folders[0] != '/' || *folders[1] != '/' ||
        *folders[2] != '/')
        return mr_fail(MOOR_INVALID, "the sandbox's folders must have absolute paths in UTF-8");
    layout->workspace = folders[0];
    layout->home = folders[1];
    layout->state = folders[2];
    return 0;
}

int mr_remote_clear(const mr_box *box, const char *root)
{
    MR_SCOPE;
    mr_remote_script script = {mr_format("%s%s", mr_kill_tree_function, clear_script),
                               MOOR_LIST(root, box->id)};
    return mr_remote_ask(box, "clearing the sandbox", &script, NULL);
}
