#include "sandbox/client.h"

#include "io/fd.h"
#include "io/pool.h"
#include "provider/native/disk_reserve.h"
#include "provider/native/native.h"
#include "provider/providers.h"
#include "store/identity.h"

enum { MAX_PROVIDER_NAME = 40 };

static const char *default_home(void)
{
    const char *home = mr_getenv("MOORAGE_HOME");
    const char *state = mr_getenv("XDG_STATE_HOME");
    const char *user = mr_getenv("HOME");
    if (home)
        return home;
    if (state && *state == '/')
        return mr_format("%s/moorage", state);
    return user ? mr_format("%s/.local/state/moorage", user) : NULL;
}

static int prepare_home(void *arg)
{
    const char **home = arg;
    MR_TRY(mr_make_folders(*home));
    const char *absolute = mr_real_path(*home);
    if (!absolute)
        return mr_fail_errno("cannot use the folder %s", *home);
    *home = absolute;
    return 0;
}

static int open_store(mr_client *client, const moor_client_options *options)
{
    const char *home = client->home;
    const char *url = options->store ? options->store : mr_getenv("MOORAGE_STORE");
    mr_arena **owner = mr_scope_here();
    MR_SCOPE;
    MR_TRY(mr_home_make_room(home));
    MR_TRY(mr_store_open(url, home, options->store_driver, &client->store));
    const char *file = url ? mr_after(url, "sqlite:") : mr_format("%s/store.db", home);
    client->store_file = file && !options->store_driver ? mr_real_path(file) : NULL;
    mr_arena_adopt(owner, mr_scope_keep());
    return 0;
}

int mr_client_set_up(mr_client *client, const moor_client_options *options)
{
    const char *home = options->home ? options->home : default_home();
    if (!home)
        return mr_fail(MOOR_INVALID, "there is no folder for state: set MOORAGE_HOME or HOME");
    if (options->store && options->store_driver)
        return mr_fail(MOOR_INVALID, "store_driver: cannot be given with store");
    if (mr_offload(prepare_home, (void *)&home))
        return mr_explain("home");

    MR_SCOPE;
    mr_client opened = {.home = mr_strdup(home),
                        .providers = mr_list_new(),
                        .sessions = mr_table_new(),
                        .tools = mr_table_new(),
                        .tool_jobs = mr_table_new(),
                        .differences = mr_table_new(),
                        .difference_texts = mr_table_new()};
    opened.snapshots =
        options->snapshots ? mr_strdup(options->snapshots) : mr_getenv("MOORAGE_SNAPSHOTS");
    int code = open_store(&opened, options);
    if (code == MOOR_STORE && mr_home_needs_room(home)) /* the disk has filled just now */
        code = open_store(&opened, options);
    MR_TRY(code);
    /* Before anybody can copy it. A store that cannot be written to is still of use. */
    mr_store_check_place(opened.store, opened.store_file, &(int64_t){0});
    MR_TRY(mr_task_check());
    mr_list_add(opened.providers, mr_native_provider(&mr_bubblewrap_isolation, opened.home));
    mr_list_add(opened.providers, mr_native_provider(&mr_no_isolation, opened.home));
    mr_list_add(opened.providers, mr_kubernetes_provider());
    mr_list_add(opened.providers, mr_docker_provider());
    mr_list_add(opened.providers, mr_ssh_provider(opened.home));
    mr_list_add(opened.providers, mr_e2b_provider());
    mr_list_add(opened.providers, mr_runtime_provider());
    mr_list_add(opened.providers, mr_sandbox_agent_provider());
    mr_list_add(opened.providers, mr_tangle_provider());

    mr_arena_adopt(&client->arena, mr_scope_keep());
    opened.arena = client->arena;
    *client = opened;
    return 0;
}

void mr_client_tear_down(mr_client *client)
{
    mr_arena_free(client->arena);
    client->arena = NULL;
}

static mr_provider *find_provider(const mr_client *client, const char *name)
{
    MR_EACH (mr_provider, provider, mr_items(client->providers))
        if (mr_equal(provider->name, name))
            return provider;
    return NULL;
}

int mr_find_provider(const mr_client *client, const char *name, mr_provider **out)
{
    *out = find_provider(client, name);
    if (*out)
        return 0;
    mr_list *names = mr_list_new();
    MR_EACH (mr_provider, provider, mr_items(client->providers))
        mr_list_add(names, provider->name);
    return mr_fail(MOOR_INVALID, "provider: there is none named \"%.100s\" (known: %s)", name,
                   mr_join(mr_items(names), ", "));
}

int mr_client_register_provider(mr_client *client, const char *name, const moor_provider *methods)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (length == 0 || length > MAX_PROVIDER_NAME || name[length])
        return mr_fail(MOOR_INVALID, "name: must be 1 to %d lower-case letters, digits and hyphens",
                       MAX_PROVIDER_NAME);
    if (find_provider(client, name))
        return mr_fail(MOOR_CONFLICT, "there is already a provider named \"%s\"", name);
    MR_WITHIN(&client->arena);
    mr_list_add(client->providers, mr_plugin_provider(name, methods));
    return 0;
}
