/* moorage rm */
#include <stdlib.h>
#include <string.h>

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

static void add_id(id_list *list, const char *id)
{
    list->ids = checked(reallocarray(list->ids, list->count + 1, sizeof *list->ids));
    list->ids[list->count++] = format("%s", id);
}

static int collect_id(const moor_session_info *info, void *list)
{
    add_id(list, info->id);
    return 0;
}

typedef struct {
    const char *id; /* of the session, or NULL for any */
    id_list sandboxes;
} stray_search;

static int collect_keyed(const moor_sandbox_info *info, void *payload)
{
    stray_search *search = payload;
    const char *prefix = "session:";
    if (info->key && !strncmp(info->key, prefix, strlen(prefix)) &&
        (!search->id || !strcmp(info->key + strlen(prefix), search->id)))
        add_id(&search->sandboxes, info->id);
    return 0;
}

/* `sessions rm` leaves a sandbox too, which may hold work. */
static moor_error *remove_if_stray(moor_client *client, const arguments *args, const char *id,
                                   bool *removed)
{
    id_list users = {0};
    moor_sandbox *sandbox = NULL;
    moor_sandbox_info *info = NULL;
    moor_diff *diff = NULL;
    moor_error *error = moor_client_sessions(client, collect_id, &users,
                                             MOOR_INIT(moor_sessions_options, .sandbox = id));
    if (!error && !users.count)
        error = moor_client_sandbox(client, id, NULL, &sandbox);
    if (sandbox)
        error = moor_sandbox_describe(sandbox, NULL, &info);
    if (info && info->status != MOOR_SANDBOX_STATUS_CREATING && !text_option(args, OPT_FORCE))
        error = moor_sandbox_diff(sandbox, MOOR_INIT(moor_diff_options, .stat = true), &diff);
    if (diff && (*diff->files || *diff->notes)) {
        print(stderr, PLAIN,
              "%s has no session, but stays, since it holds work; use --force to drop it\n", id);
    } else if (info && !error) {
        error = moor_sandbox_destroy(sandbox, NULL);
        *removed = true;
    }
    moor_diff_free(diff);
    moor_sandbox_info_free(info);
    moor_sandbox_close(sandbox);
    free(users.ids);
    return error;
}

/* A `run` that is killed before its session exists leaves only a sandbox, under the session's key.
 */
static moor_error *remove_strays(moor_client *client, const arguments *args, const char *id,
                                 bool *removed)
{
    stray_search search = {id};
    moor_error *error = moor_client_sandboxes(client, collect_keyed, &search, NULL);
    for (size_t i = 0; !error && i < search.sandboxes.count; i++)
        error = remove_if_stray(client, args, search.sandboxes.ids[i], removed);
    free(search.sandboxes.ids);
    return error;
}

static int remove_each(moor_client *client, const arguments *args, id_list list)
{
    bool may_be_gone = text_option(args, OPT_ALL) || text_option(args, OPT_FORCE);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < list.count && !was_interrupted(); i++) {
        moor_error *error = remove_session(client, args, list.ids[i]);
        if (error && error->code == MOOR_NOT_FOUND) {
            bool removed = false;
            moor_error *failure = remove_strays(client, args, list.ids[i], &removed);
            if (failure || removed || may_be_gone) {
                moor_error_free(error);
                error = failure;
            }
        }
        if (error && list.count > 1)
            print(stderr, PLAIN, "Could not remove %s:\n", list.ids[i]);
        if (error)
            status = conclude(args, error);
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
    return status ? status : conclude(args, remove_strays(client, args, NULL, &(bool){0}));
}
