#include "provider/remote/remote.h"

#include "provider/remote/polled.h"
#include "provider/remote/round_trip.h"
#include "provider/remote/streamed.h"

static int remote_run(const mr_box *box, const mr_command *command, mr_bytes input,
                      moor_exec_result *result)
{
    const char *line;
    MR_TRY(mr_remote_command(box, command, &line));
    mr_script run = {"running a script", mr_sh_remote_run,
                     MOOR_LIST(box->layout->state, command->cwd, line), input};
    MR_TRY(mr_remote_call(box, &run, result));
    if (!result->out_size)
        return mr_script_failure((mr_bytes){result->err, result->err_size});
    result->out++;
    result->out_size--;
    return 0;
}

static int remote_spawn(const mr_box *box, const mr_command *command, mr_process **out)
{
    if (!command->detach)
        return (mr_remote_of(box)->connect ? mr_streamed_start
                                           : mr_polled_process_start)(box, command, out);
    *out = mr_polled_process_ended();
    MR_SCOPE;
    const char *line;
    MR_TRY(mr_remote_command(box, command, &line));
    mr_script detach = {"detaching the command", mr_sh_remote_detach,
                        MOOR_LIST(box->layout->state, command->cwd, line)};
    return mr_remote_launch(box, &detach);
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
    mr_script script = {"preparing the sandbox", mr_sh_remote_prepare,
                        MOOR_LIST(or_empty(root), or_empty(layout->workspace),
                                  or_empty(layout->home), or_empty(layout->state))};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(&made, &script, &reply));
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
