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
        .keep_alive = seconds_option(args, OPT_KEEP_ALIVE),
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

/* Stops the listing at any session but the one named, which may be NULL. */
static int stop_at_other(const moor_session_info *info, void *id)
{
    return !id || strcmp(info->id, id);
}

static bool is_used_by_other(const launch *self, const char *sandbox, const char *session)
{
    moor_error *found = moor_client_sessions(self->client, stop_at_other, (void *)session,
                                             MOOR_INIT(moor_sessions_options, .sandbox = sandbox));
    bool is_used = found;
    moor_error_free(found);
    return is_used;
}

/* The caller frees both. */
static moor_error *look_up_session(const launch *self, moor_session **session,
                                   moor_session_info **info)
{
    *info = NULL;
    moor_error *error = moor_client_attach(self->client, self->session.id, NULL, session);
    return error ? error : moor_session_describe(*session, NULL, info);
}

/* Clears away a failed start, so that a corrected line starts afresh. */
static void discard_session(const launch *self)
{
    moor_session *session;
    moor_session_info *info;
    moor_error_free(look_up_session(self, &session, &info));
    if (info && never_started(info))
        moor_error_free(moor_session_delete(session, NULL));
    moor_session_info_free(info);
    moor_session_close(session);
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
        print(stderr, DIM, "Using %s, since it has the key %s\n", info->id, info->key);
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
            discard_session(self);
        /* Another host may have found it by its key. */
        if (error && is_fresh && !is_used_by_other(self, moor_sandbox_id(sandbox), NULL))
            moor_error_free(moor_sandbox_destroy(sandbox, NULL));
    }
    moor_sandbox_close(sandbox);
    return error ? error : report_unsupported(*session, self->args);
}

static bool has_any(const arguments *args, const option_id *list)
{
    while (*list && !text_option(args, *list))
        list++;
    return *list;
}

static bool starts_empty(const launch *self)
{
    static const option_id fillers[] = {OPT_SANDBOX,   OPT_COPY, OPT_FROM_SNAPSHOT, OPT_MANIFEST,
                                        OPT_WORKSPACE, OPT_CWD,  OPT_SETUP,         OPT_KEY,
                                        OPT_IMAGE,     0};
    for (const moor_mount *const *mount = self->sandbox.mounts; *mount; mount++) {
        if (!strncmp((*mount)->path, "/workspace", strlen("/workspace")))
            return false;
    }
    return !has_any(self->args, fillers);
}

static moor_error *start_new(launch *self, moor_session **session)
{
    if (self->session.id && !self->sandbox.key)
        self->sandbox.key = format("session:%s", self->session.id);
    if (!self->session.id)
        self->session.id = random_id();
    moor_error *error = create_session(self, text_option(self->args, OPT_SANDBOX), session);
    if (!error && starts_empty(self))
        print(stderr, DIM,
              "The agent starts in an empty folder. To give it this one, add --copy . to a new "
              "session.\n");
    return error;
}

/* Has the library compare the options with the session's sandbox, and bring that up to date. */
static moor_error *take_up_sandbox(const launch *self, const moor_session_info *info,
                                   moor_sandbox **sandbox)
{
    const char *named = text_option(self->args, OPT_SANDBOX);
    if (named)
        return moor_client_sandbox(self->client, named, NULL, sandbox);

    /* Variables are the agent's, and so are secrets where other sessions would get them too. */
    moor_sandbox_options wanted = self->sandbox;
    wanted.existing = info->id;
    wanted.env = NULL;
    if (*wanted.secrets && !wanted.key && !wanted.manifest_file &&
        is_used_by_other(self, info->sandbox, info->id))
        wanted.secrets = NULL;
    return moor_client_create_sandbox(self->client, &wanted, sandbox);
}

/* With none of these, neither the sandbox nor the agent's credentials are needed to join a turn. */
static bool describes_agent(const arguments *args)
{
    static const option_id of_agent[] = {OPT_AGENT,         OPT_AGENT_COMMAND, OPT_SUBSCRIPTION,
                                         OPT_START_TIMEOUT, OPT_CWD,           OPT_METADATA,
                                         OPT_PROFILE,       OPT_ENV,           OPT_SECRET,
                                         OPT_SANDBOX,       OPT_KEEP_ALIVE,    0};
    return has_any(args, of_agent);
}

static bool describes_sandbox(const arguments *args)
{
    bool any = false;
    for (option_id id = OPT_PROVIDER; id <= OPT_TENANT; id++)
        any |= text_option(args, id) != NULL;
    return any;
}

/* The policy comes last, so that a line which is meant for another session cannot change it. */
static moor_error *carry_on(launch *self, const moor_session_info *info, moor_session **session)
{
    static const option_id of_policy[] = {OPT_PERMISSIONS, OPT_RULE, OPT_ANSWER_TIMEOUT, 0};
    const arguments *args = self->args;
    moor_sandbox *sandbox = NULL;
    moor_session *same = NULL;
    moor_error *error = NULL;
    if (describes_sandbox(args) || describes_agent(args))
        error = take_up_sandbox(self, info, &sandbox);
    /* The turns that a session finished can still be shown when its sandbox is gone. */
    if (error && error->code == MOOR_NOT_FOUND && !text_option(args, OPT_SANDBOX)) {
        moor_error_free(error);
        error = NULL;
    }
    if (sandbox && describes_agent(args)) {
        error = moor_sandbox_create_session(sandbox, &self->session, &same);
        if (error && error->code != MOOR_CONFLICT)
            discard_session(self);
    } else if (!error && has_any(args, of_policy)) {
        error = attach_with_policy(self->client, args, info->id, &same);
    }
    moor_sandbox_close(sandbox);
    if (same) {
        moor_session_close(*session);
        *session = same;
        error = report_unsupported(same, args);
    }
    return error ? error : configure_session(*session, args);
}

moor_error *start_session(moor_client *client, const arguments *args, moor_session **session)
{
    check_conflicts(args);
    launch self = {client, args, sandbox_options_from(args), session_options_from(args)};
    *session = NULL;
    if (!self.session.id)
        return start_new(&self, session);

    moor_session_info *info;
    moor_error *error = look_up_session(&self, session, &info);
    if (info) {
        error = carry_on(&self, info, session);
    } else if (error && error->code == MOOR_NOT_FOUND) {
        moor_error_free(error);
        moor_session_close(*session);
        *session = NULL;
        error = start_new(&self, session);
    }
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

static bool is_local(const launch *self)
{
    return self->sandbox.provider && !strcmp(self->sandbox.provider, "local");
}

static void share_project(launch *self, const char *folder)
{
    if (is_local(self)) {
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
    if (!how) /* a copy would contain nothing where there are no walls */
        how = has_own_workspace(args) ? PROJECT_NONE
              : is_local(&self)       ? PROJECT_MOUNT
                                      : PROJECT_COPY;
    place->copied = how == PROJECT_COPY;
    return start_with_project(self, order->folder, how);
}
