#include "start.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

typedef struct {
    moor_client *client;
    const arguments *args;
    moor_sandbox_options sandbox;
    moor_session_options session;
} launch;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* The library would pick one, but would not tell it if the start failed. */
static const char *random_id(void)
{
    uint64_t bits;
    if (getentropy(&bits, sizeof bits) < 0)
        err(EXIT_FAILURE, "cannot make an id");
    return format("%016" PRIx64, bits);
}

static bool has_own_workspace(const arguments *args)
{
    return text_option(args, OPT_SANDBOX) || text_option(args, OPT_COPY) ||
           text_option(args, OPT_FROM_SNAPSHOT) || text_option(args, OPT_CWD);
}

void check_conflicts(const arguments *args)
{
    if (text_option(args, OPT_PROJECT) && has_own_workspace(args))
        bad_usage(args, "--project cannot go with --sandbox, --copy, --from-snapshot or --cwd");
    if (text_option(args, OPT_AGENT) && text_option(args, OPT_AGENT_COMMAND))
        bad_usage(args, "give --agent or --agent-command, not both");
    /* With --sandbox, the variables are for the agent alone. */
    for (option_id id = OPT_PROVIDER; id <= OPT_TENANT; id++) {
        if (text_option(args, OPT_SANDBOX) && text_option(args, id) && id != OPT_ENV &&
            id != OPT_SECRET)
            bad_usage(args, "--%s is for a new sandbox, so it cannot go with --sandbox",
                      options[id].name);
    }
}

static moor_session_options session_options_from(const arguments *args)
{
    return (moor_session_options){
        .struct_size = sizeof(moor_session_options),
        .cancel = catch_interrupt(),
        .id = text_option(args, OPT_SESSION),
        .agent = text_option(args, OPT_AGENT),
        .agent_command = text_option(args, OPT_AGENT_COMMAND),
        .permissions = choice_option(args, OPT_PERMISSIONS),
        .env = args->values[OPT_ENV],
        /* The agent has the sandbox's, which leave out the tokens of a manifest's repositories. */
        .secrets = text_option(args, OPT_MANIFEST) ? NULL : secrets_from(args),
        .subscription = text_option(args, OPT_SUBSCRIPTION),
        .start_timeout = seconds_option(args, OPT_START_TIMEOUT),
        .answer_timeout = seconds_option(args, OPT_ANSWER_TIMEOUT),
        .on_progress = print_progress,
        .cwd = text_option(args, OPT_CWD),
        .metadata = args->values[OPT_METADATA],
        .rules = rules_from(args),
        .model = text_option(args, OPT_MODEL),
        .mode = text_option(args, OPT_MODE),
        .thought_level = text_option(args, OPT_THOUGHT_LEVEL),
        .settings = args->values[OPT_SETTING],
        .profile_file = text_option(args, OPT_PROFILE),
    };
}

static bool never_started(const moor_session_info *info)
{
    return !info->turn && (info->status == MOOR_SESSION_STATUS_STARTING ||
                           info->status == MOOR_SESSION_STATUS_STOPPED);
}

static int stop_listing(const moor_session_info *info, void *unused)
{
    (void)info;
    (void)unused;
    return 1;
}

/* Clears away a failed start, so that a corrected line starts afresh. */
static void discard(const launch *self, moor_sandbox *sandbox, bool is_fresh)
{
    moor_session *session;
    moor_session_info *info;
    moor_error_free(attach_session(self->client, self->args, self->session.id, &session, &info));
    if (info && never_started(info))
        moor_error_free(moor_session_delete(session, NULL));
    moor_session_info_free(info);
    moor_session_close(session);
    if (!is_fresh)
        return;

    /* Another host may have found it by its key. */
    moor_error *in_use =
        moor_client_sessions(self->client, stop_listing, NULL,
                             MOOR_INIT(moor_sessions_options, .sandbox = moor_sandbox_id(sandbox)));
    moor_error_free(in_use ? in_use : moor_sandbox_destroy(sandbox, NULL));
}

static moor_error *create_sandbox(launch *self, moor_sandbox **sandbox, bool *is_fresh)
{
    int64_t began = now();
    moor_sandbox_info *info = NULL;
    moor_error *error = moor_client_create_sandbox(self->client, &self->sandbox, sandbox);
    if (!error)
        error = moor_sandbox_describe(*sandbox, NULL, &info);
    *is_fresh = info && info->created >= began;
    if (info && !*is_fresh)
        print(stderr, DIM, "Using %s as it is, since it has the key %s\n", info->id, info->key);
    moor_sandbox_info_free(info);
    return error;
}

static moor_error *create_session(launch *self, const char *sandbox_id, moor_session **session)
{
    moor_sandbox *sandbox;
    bool is_fresh = false;
    moor_error *error = sandbox_id ? moor_client_sandbox(self->client, sandbox_id, NULL, &sandbox)
                                   : create_sandbox(self, &sandbox, &is_fresh);
    if (!error) {
        error = moor_sandbox_create_session(sandbox, &self->session, session);
        if (error && error->code != MOOR_CONFLICT)
            discard(self, sandbox, is_fresh);
    }
    moor_sandbox_close(sandbox);
    return error ? error : report_unsupported(*session, self->args);
}

/* Creating a session again checks that it has the agent named, and finishes its start. */
static moor_error *confirm_session(launch *self, const char *sandbox_id, moor_session **session)
{
    moor_session *same = NULL;
    moor_error *error = create_session(self, sandbox_id, &same);
    if (!error) {
        moor_session_close(*session);
        *session = same;
    }
    if (!error || error->code != MOOR_NOT_FOUND)
        return error;
    /* Its sandbox is gone, but the turns that it finished can still be shown. */
    moor_error_free(error);
    return NULL;
}

moor_error *start_session(moor_client *client, const arguments *args, moor_session **session)
{
    check_conflicts(args);
    launch self = {client, args, sandbox_options_from(args), session_options_from(args)};
    const char *id = self.session.id, *sandbox_id = text_option(args, OPT_SANDBOX);
    *session = NULL;
    if (!id) {
        self.session.id = random_id();
        return create_session(&self, sandbox_id, session);
    }
    if (!self.sandbox.key)
        self.sandbox.key = format("session:%s", id);

    moor_session_info *info;
    moor_error *error = attach_session(client, args, id, session, &info);
    if (error && error->code == MOOR_NOT_FOUND) {
        moor_error_free(error);
        moor_session_close(*session);
        *session = NULL;
        return create_session(&self, sandbox_id, session);
    }
    if (info && self.session.profile_file && !self.session.agent && !self.session.agent_command) {
        if (!info->agent)
            bad_usage(args, "session %s exists, so --profile needs its --agent-command too", id);
        self.session.agent = info->agent;
    }
    if (info && (self.session.agent || self.session.agent_command))
        error = confirm_session(&self, sandbox_id ? sandbox_id : info->sandbox, session);
    else if (info && sandbox_id && strcmp(sandbox_id, info->sandbox))
        bad_usage(
            args,
            "session %s is in the sandbox %s; to move it to a rebuilt one, name its agent too", id,
            info->sandbox);
    if (info && !error)
        error = configure_session(*session, args);
    moor_session_info_free(info);
    return error;
}

enum { PROJECT_MOUNT = 1, PROJECT_COPY, PROJECT_NONE };

/* A key alone would find a sandbox that was made with another network or other mounts. */
static const char *project_key(const arguments *args, const char *folder)
{
    const char *key = format("editor:%s", folder);
    for (option_id id = OPT_PROVIDER; id <= OPT_TENANT; id++)
        for (size_t i = 0; args->values[id][i]; i++)
            key = format("%s --%s %s", key, options[id].name, args->values[id][i]);
    return key;
}

static void share_project(launch *self, const char *folder)
{
    const char *provider = self->sandbox.provider;
    if (provider && !strcmp(provider, "local")) {
        self->session.cwd = folder;
        return;
    }
    size_t count = count_values(self->args, OPT_MOUNT);
    const moor_mount **mounts = new_list(count + 1);
    moor_mount *project = keep(malloc(sizeof *project));
    *project = (moor_mount){sizeof *project, folder, "/workspace", .writable = true};
    mounts[0] = project;
    for (size_t i = 0; i < count; i++)
        mounts[i + 1] = self->sandbox.mounts[i];
    self->sandbox.mounts = mounts;
    self->session.cwd = project->path;
}

static moor_error *start_with_project(launch self, const char *folder, int how)
{
    if (how == PROJECT_MOUNT)
        share_project(&self, folder);
    else if (how == PROJECT_COPY)
        self.sandbox.copy = folder;
    moor_session *session = NULL;
    moor_error *error = create_session(&self, text_option(self.args, OPT_SANDBOX), &session);
    moor_session_close(session);
    return error;
}

moor_error *start_editor_session(moor_client *client, const arguments *args,
                                 const moor_session_order *order, moor_session_place *place)
{
    launch self = {client, args, sandbox_options_from(args), session_options_from(args)};
    self.session.id = order->id;
    self.sandbox.key = self.sandbox.key ? format("%s:%s", self.sandbox.key, order->folder)
                                        : project_key(args, order->folder);
    int how = choice_option(args, OPT_PROJECT);
    if (!how && has_own_workspace(args))
        how = PROJECT_NONE;

    moor_error *error = start_with_project(self, order->folder, how ? how : PROJECT_MOUNT);
    if (!how && error && error->code == MOOR_UNSUPPORTED) {
        moor_error_free(error); /* if mounts were not the cause, it will come again */
        how = PROJECT_COPY;
        error = start_with_project(self, order->folder, how);
    }
    place->copied = how == PROJECT_COPY;
    return error;
}
