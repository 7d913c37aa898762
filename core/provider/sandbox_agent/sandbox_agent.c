/*
 * Sandboxes as folders on any machine that runs a sandbox-agent server.
 *
 * Only the server's health and run routes are used. Its ACP route and its logs drop what is not
 * read in time, and its file route cannot read from an offset.
 */
#include "base/json_write.h"
#include "base/table.h"
#include "base/type.h"
#include "base/versioned_json.h"
#include "provider/cloud/exec_once.h"
#include "provider/providers.h"
#include "provider/remote/folders.h"
#include "provider/sandbox_agent/health.h"

#define DEFAULT_FOLDER "~/.local/state/moorage/agent-sandboxes"

/* The server's limits: on a request's body, on a command's output, and on its time. */
enum { LARGEST_REQUEST = 2 << 20, LARGEST_OUTPUT = 1 << 20, LONGEST_RUN_MS = 300000 };
enum { DEFAULT_HEALTH_SECONDS = 50, MOST_HEALTH_SECONDS = 86400 };

typedef struct {
    mr_remote remote;
    mr_keyring *tokens, *headers; /* by URL */
    mr_keyring *own_urls;         /* those that this host's options have named */
    mr_table *healths;            /* by URL */
    mr_arena *arena;
    const moor_restart_hook *hook;
} agent_provider;

typedef struct {
    const char *url, *folder;
    double health_timeout;
} agent_site;

static const mr_field agent_site_fields[] = {
    MR_FIELD(agent_site, url, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(agent_site, folder, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(agent_site, health_timeout, MR_SECONDS, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type agent_site_type = MR_RECORD_TYPE(agent_site, agent_site_fields);

static agent_provider *agent_provider_of(mr_provider *provider)
{
    return MR_OWNER(provider, agent_provider, remote.provider);
}

static int add_extra_headers(const char *text, mr_list *headers)
{
    MR_EACH (const char, line, mr_items(mr_split(mr_text(text), '\n'))) {
        const char *header = mr_trim(mr_text(line));
        size_t name_size = strcspn(header, ": \t");
        if (!*header)
            continue;
        if (!name_size || header[name_size] != ':')
            return mr_fail(MOOR_INVALID, "headers: each line must be \"Name: value\"");
        mr_list_add(headers, header);
    }
    return 0;
}

static mr_health *health_of(agent_provider *self, const char *url)
{
    MR_WITHIN(&self->arena);
    if (!mr_table_get(self->healths, url))
        mr_table_set(self->healths, url, MR_NEW(mr_health));
    return mr_table_get(self->healths, url);
}

/* The variables are for the server that they name, or else for one that an option named. */
static bool variables_apply(const agent_provider *self, const char *url)
{
    const char *named = mr_getenv("SANDBOX_AGENT_URL");
    if (!named)
        return mr_keyring_find(self->own_urls, url, NULL);
    return !mr_service_url("SANDBOX_AGENT_URL", named, &named) && mr_equal(named, url);
}

static int find_server(const mr_box *box, mr_agent_server *server)
{
    agent_provider *self = agent_provider_of(box->provider);
    agent_site site = {0};
    MR_TRY(mr_decode_stored(&agent_site_type, box->site, &site));
    const char *url = site.url;
    bool is_own = variables_apply(self, url);
    const char *token = mr_keyring_find(self->tokens, url, is_own ? "SANDBOX_AGENT_TOKEN" : NULL);
    const char *extra =
        mr_keyring_find(self->headers, url, is_own ? "SANDBOX_AGENT_HEADERS" : NULL);
    mr_list *headers = mr_list_new();
    MR_TRY(add_extra_headers(extra, headers));
    *server = (mr_agent_server){{url, token, .headers = mr_items(headers)},
                                health_of(self, url),
                                mr_format(MR_SANDBOX_AGENT "/%s", box->id ? box->id : ""),
                                self->hook,
                                site.health_timeout};
    if (!is_own && !token)
        server->service.if_denied = "$SANDBOX_AGENT_TOKEN is sent only to $SANDBOX_AGENT_URL";
    return 0;
}

static int read_health_timeout(const char *text, double *seconds)
{
    const mr_json *number = NULL;
    *seconds = DEFAULT_HEALTH_SECONDS;
    if (!text)
        return 0;
    bool is_number = !mr_json_parse(mr_text(text), &number) && mr_json_is(number, MR_JSON_NUMBER);
    *seconds = mr_json_float(number);
    if (is_number && *seconds >= 0 && *seconds <= MOST_HEALTH_SECONDS)
        return 0;
    return mr_fail(MOOR_INVALID, "provider_options: health_timeout must be from 0 to %d seconds",
                   MOST_HEALTH_SECONDS);
}

static int agent_locate(mr_provider *provider, const char *const *options, const char **text)
{
    MR_TRY(mr_check_provider_options(
        provider, options, MOOR_LIST("url", "token", "headers", "folder", "health_timeout")));
    const char *url = mr_map_get(options, "url"), *folder = mr_map_get(options, "folder");
    agent_site site = {.folder = folder ? folder : DEFAULT_FOLDER};
    url = url ? url : mr_getenv("SANDBOX_AGENT_URL");
    if (!url)
        return mr_fail(MOOR_INVALID, "provider_options: " MR_SANDBOX_AGENT
                                     " needs a url, such as url=http://127.0.0.1:2468");
    MR_TRY(mr_service_url("provider_options: url", url, &site.url));
    MR_TRY(mr_folders_check(site.folder));
    MR_TRY(read_health_timeout(mr_map_get(options, "health_timeout"), &site.health_timeout));
    MR_TRY(add_extra_headers(mr_map_get(options, "headers"), mr_list_new()));
    mr_keyring_keep(agent_provider_of(provider)->tokens, site.url, mr_map_get(options, "token"));
    mr_keyring_keep(agent_provider_of(provider)->headers, site.url, mr_map_get(options, "headers"));
    mr_keyring_keep(agent_provider_of(provider)->own_urls, site.url, "");
    *text = mr_encode_stored(&agent_site_type, &site);
    return 0;
}

static const char *run_request_body(const mr_attempt *attempt)
{
    return mr_json_format("{'command':%s,'args':%j,'env':%j,'cwd':'/','timeoutMs':%d}",
                          attempt->argv[0], mr_json_strings(attempt->argv + 1),
                          mr_service_object(attempt->env), (int64_t)LONGEST_RUN_MS);
}

/* The request is made again only if the server is healthy, or becomes so. */
static int judge_failure(const mr_agent_server *server, mr_attempt *attempt)
{
    mr_failure failure = *mr_failed();
    if (failure.code == MOOR_NOT_FOUND) /* of the route; it says nothing of the sandbox */
        failure.code = MOOR_UNAVAILABLE;
    if (failure.code != MOOR_UNAVAILABLE || !server->health_timeout)
        return mr_fail_as(&failure);
    uint64_t failures = server->health->failures;
    attempt->hopeless = true;
    MR_TRY(mr_health_is_hopeless(server->health) ? mr_health_check(&server->service)
                                                 : mr_health_await(server));
    attempt->hopeless = false;
    attempt->was_waited_for = failures != server->health->failures;
    return mr_fail_as(&failure);
}

static int agent_exec(const mr_box *box, mr_attempt *attempt)
{
    mr_agent_server server = {0};
    const mr_json *reply = NULL;
    MR_TRY(find_server(box, &server));
    mr_service_request request = {"POST", "/v1/processes/run", run_request_body(attempt),
                                  .repeatable = true};
    if (mr_service_call(&server.service, &request, NULL, &reply))
        return judge_failure(&server, attempt);
    if (mr_json_is(mr_json_get(reply, "stdoutTruncated"), MR_JSON_TRUE))
        return mr_fail(MOOR_LIMIT,
                       "the server cut a command's output: its maxOutputBytes must be %d",
                       LARGEST_OUTPUT);
    mr_attempt_take(attempt, reply);
    return 0;
}

static int agent_run(const mr_box *box, const char *const *argv, mr_bytes input,
                     moor_exec_result *result)
{
    static const mr_exec_route route = {agent_exec, .input_limit = LARGEST_REQUEST / 2,
                                        .output_limit = LARGEST_OUTPUT};
    return mr_exec_once(&route, box, argv, input, result);
}

static int agent_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    mr_agent_server server = {0};
    MR_TRY(find_server(box, &server));
    server.progress = order->progress;
    if (server.health_timeout)
        MR_TRY(mr_health_await(&server));
    return mr_folders_create(box, order, layout);
}

/* For what should not wait for a server that is down. */
static int check_server_is_up(const mr_box *box)
{
    MR_SCOPE;
    mr_agent_server server = {0};
    MR_TRY(find_server(box, &server));
    mr_service_request request = {.path = "/v1/health"};
    return server.health_timeout ? mr_service_call(&server.service, &request, NULL, NULL) : 0;
}

/* A creation that failed has waited already. */
static int agent_destroy(const mr_box *box)
{
    if (!box->layout)
        MR_TRY(check_server_is_up(box));
    return mr_folders_destroy(box);
}

static int agent_status(const mr_box *box, mr_box_state *state)
{
    MR_TRY(check_server_is_up(box));
    return mr_folders_status(box, state);
}

static int agent_list(mr_provider *provider, const char *site, const char *owner,
                      mr_box_visitor visit, void *arg)
{
    MR_TRY(check_server_is_up(&(mr_box){provider, .site = site}));
    return mr_folders_list(provider, site, owner, visit, arg);
}

static void free_agent_provider(void *self)
{
    mr_arena_free(((agent_provider *)self)->arena);
}

mr_provider *mr_sandbox_agent_provider(void)
{
    agent_provider *self = MR_NEW(agent_provider);
    *self = (agent_provider){
        {{.name = MR_SANDBOX_AGENT,
          .locate = agent_locate,
          .create = agent_create,
          .destroy = agent_destroy,
          .list = agent_list,
          .status = agent_status},
         .run = agent_run},
        mr_keyring_new(),
        mr_keyring_new(),
        mr_keyring_new(),
        mr_table_new(),
    };
    mr_defer(free_agent_provider, self);
    mr_remote_init(&self->remote);
    return &self->remote.provider;
}

void mr_sandbox_agent_set_hook(mr_provider *provider, const moor_restart_hook *hook)
{
    agent_provider_of(provider)->hook = hook;
}
