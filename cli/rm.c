/* moorage rm */
#include <stdlib.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

typedef struct {
    const char **ids;
    size_t count;
} id_list;

static moor_error *remove_session(moor_client *client, const arguments *args, const char *id)
{
    const moor_session_remove_options *how =
        MOOR_INIT(moor_session_remove_options, .cancel = catch_interrupt(),
                  .force = text_option(args, OPT_FORCE));
    moor_session *session;
    moor_session_removal *removal = NULL;
    moor_error *error = moor_client_attach(client, id, NULL, &session);
    if (!error)
        error = moor_session_remove(session, how, &removal);
    if (removal && removal->shared && !text_option(args, OPT_ALL))
        print(stderr, DIM, "%s stays, since another session uses it\n", removal->sandbox);
    moor_session_removal_free(removal);
    moor_session_close(session);
    return error;
}

static int collect_id(const moor_session_info *info, void *payload)
{
    id_list *list = payload;
    list->ids = checked(reallocarray(list->ids, list->count + 1, sizeof *list->ids));
    list->ids[list->count++] = format("%s", info->id);
    return 0;
}

static int remove_each(moor_client *client, const arguments *args, id_list list)
{
    bool may_be_gone = text_option(args, OPT_ALL) || text_option(args, OPT_FORCE);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < list.count && !was_interrupted(); i++) {
        moor_error *error = remove_session(client, args, list.ids[i]);
        if (error && error->code == MOOR_NOT_FOUND && may_be_gone) {
            moor_error_free(error);
        } else if (error) {
            if (list.count > 1)
                print(stderr, PLAIN, "%s: ", list.ids[i]);
            status = conclude(args, error);
        }
    }
    return was_interrupted() ? EXIT_FAILURE : status;
}

int rm_command(moor_client *client, const arguments *args)
{
    if (!args->operand_count == !text_option(args, OPT_ALL))
        bad_usage(args, "give either the sessions to remove or --all");
    if (args->operand_count)
        return remove_each(client, args, (id_list){args->operands, args->operand_count});
    id_list all = {0};
    moor_error *error = moor_client_sessions(client, collect_id, &all, NULL);
    int status = error ? conclude(args, error) : remove_each(client, args, all);
    free(all.ids);
    return status;
}
