/* Keys that stay outside a sandbox, and renewing its credentials. */
#include <strings.h>

#include "gateway/gateway.h"
#include "interface/network.h"
#include "sandbox/network.h"
#include "sandbox/origin.h"
#include "sandbox/secrets.h"

typedef struct {
    const char *scheme, *host, *path; /* the host has its port, and the path no final slash */
    mr_hosts parsed;
} base_url;

/* No error quotes it, since it may hold a password. */
static int parse_base_url(const char *text, base_url *url)
{
    bool is_plain = strncasecmp(text, "http://", 7) == 0;
    text += is_plain ? 7 : strncasecmp(text, "https://", 8) == 0 ? 8 : 0;
    size_t size = strcspn(text, "/"), end = strlen(text);
    const char *problem =
        strpbrk(text, "@?# ") || strstr(text, "://")
            ? "it must be http or https, with no user, query or space"
            : mr_hosts_parse_one(mr_memdup(text, size), is_plain ? 80 : 443, &url->parsed);
    if (problem)
        return mr_fail(MOOR_INVALID, "not a host or a base URL: %s", problem);
    url->scheme = is_plain ? "http" : "https";
    url->host = mr_format("%s:%d", url->parsed.name, url->parsed.port);
    url->path = mr_memdup(text + size, end - size - (end > size && text[end - 1] == '/'));
    return 0;
}

int mr_url_hosts(const char *text, mr_list *hosts)
{
    base_url url = {0};
    MR_TRY(parse_base_url(text, &url));
    mr_list_add(hosts, url.host);
    if (mr_equal(url.parsed.name, "localhost"))
        mr_list_add(hosts, mr_format("127.0.0.1:%d", url.parsed.port));
    return 0;
}

bool mr_is_key_url(const char *url)
{
    return mr_after(url, mr_format("http://localhost:%d/", MR_PROXY_PORT));
}

static bool fits_a_header(const char *text, size_t most)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return *text && strlen(text) <= most;
}

static int check_key(const moor_outside_key *key, base_url *url)
{
    MR_EACH (const char, name, MOOR_LIST(key->name, key->url_variable))
        if (!*name || strchr(name, '=') ||
            mr_check_variables(MOOR_LIST(mr_format("%s=", name)), "keys"))
            return mr_fail(MOOR_INVALID, "keys: \"%.100s\" is not a variable's name",
                           mr_memdup(name, strcspn(name, "=")));
    if (!fits_a_header(mr_trim(mr_text(key->value)), MR_KEY_VALUE_MAX))
        return mr_fail(MOOR_INVALID, "keys: %s must be one line of 1 to %d bytes", key->name,
                       MR_KEY_VALUE_MAX);
    if (key->header && (!fits_a_header(key->header, 100) || strpbrk(key->header, ": ")))
        return mr_fail(MOOR_INVALID, "keys: %s: header: is not a header's name", key->name);
    return parse_base_url(key->host, url) ? mr_explain("keys: %s: host", key->name) : 0;
}

int mr_api_keys_check(const moor_outside_key *const *keys)
{
    if (mr_length(keys) > MR_KEYS_MAX)
        return mr_fail(MOOR_LIMIT, "keys: has more than %d", MR_KEYS_MAX);
    MR_EACH (const moor_outside_key, key, keys)
        MR_TRY(check_key(key, &(base_url){0}));
    return 0;
}

/* It does not depend on the value, so running programs get a renewed key too. */
static const char *outside_key_id(const moor_outside_key *key, const base_url *url,
                                  const char *owner)
{
    const char *text = mr_format("%s %s %s %s", key->name, url->scheme, url->host, owner);
    return mr_memdup(mr_sha256(mr_text(text)), MR_KEY_ID_SIZE);
}

bool mr_key_was_held(const moor_outside_key *key, const char *owner, const char *const *env)
{
    base_url url = {0};
    const char *placeholder = mr_map_get(env, key->name);
    return placeholder && !parse_base_url(key->host, &url) &&
           strstr(placeholder, outside_key_id(key, &url, owner));
}

static void add_key_host(mr_origin *origin, const void *host)
{
    origin->key_hosts = mr_union(origin->key_hosts, MOOR_LIST(host));
}

int mr_key_hold(const mr_sandbox *sandbox, const moor_outside_key *key, const char *owner,
                mr_list *env)
{
    base_url url = {0};
    MR_TRY(check_key(key, &url));

    mr_bound_key bound = {
        .id = outside_key_id(key, &url, owner),
        .scheme = url.scheme,
        .host = url.host,
        .header = key->header ? key->header : "authorization",
        .value = mr_trim(mr_text(key->value)),
    };
    mr_key_stand_in stand_in;
    MR_TRY(sandbox->box.provider->filter->hold_key(&sandbox->box, &bound, &stand_in));
    mr_list_add(env, mr_format("%s=%s", key->name, stand_in.placeholder));
    if (key->url_variable)
        mr_list_add(env, mr_format("%s=%s%s", key->url_variable, stand_in.url, url.path));
    return mr_origin_amend(sandbox, add_key_host, url.host);
}

int mr_key_recall(const mr_sandbox *sandbox, const char *placeholder, mr_bound_key *out)
{
    const mr_filter_methods *filter = sandbox->box.provider->filter;
    const char *id = placeholder ? mr_after(placeholder, MR_PLACEHOLDER) : NULL;
    *out = (mr_bound_key){0};
    int code = id && filter && filter->recall_key ? filter->recall_key(&sandbox->box, id, out) : 0;
    return code == MOOR_NOT_FOUND ? 0 : code;
}

int mr_api_keys_inherit(const mr_sandbox *fork, const mr_sandbox *source)
{
    const mr_filter_methods *filter = fork->box.provider->filter;
    MR_EACH (const char, entry, filter && filter->hold_key ? source->record.env : NULL) {
        mr_bound_key key;
        MR_TRY(mr_key_recall(source, strchr(entry, '=') + 1, &key));
        if (!key.value)
            continue;
        MR_TRY(filter->hold_key(&fork->box, &key, &(mr_key_stand_in){0}));
        MR_TRY(mr_origin_amend(fork, add_key_host, key.host));
    }
    return 0;
}

int mr_api_keys_hold(mr_sandbox *sandbox, const moor_outside_key *const *keys)
{
    if (mr_length(keys) == 0)
        return 0;
    mr_list *hosts = mr_list_new(), *env = mr_list_new();
    MR_EACH (const moor_outside_key, key, keys) {
        /* Passing a key again must not bring back a host that was since taken off the list. */
        if (!mr_map_get(sandbox->record.env, key->name) ||
            sandbox->record.status == MOOR_SANDBOX_STATUS_CREATING)
            MR_TRY(mr_url_hosts(key->host, hosts));
    }
    MR_TRY(mr_network_apply(sandbox, sandbox->record.allow_hosts, mr_items(hosts)));
    MR_EACH (const moor_outside_key, key, keys)
        MR_TRY(mr_key_hold(sandbox, key, "", env));
    MR_EACH (const char, entry, sandbox->record.env)
        if (!mr_map_get(mr_items(env), mr_map_name(entry)))
            mr_list_add(env, entry);
    sandbox->record.env = mr_items(env);
    return 0;
}

/* The count comes first, so that a host which dies between the two finds the change again. */
static int replace_secrets(mr_sandbox *sandbox, const char *const *secrets)
{
    mr_list *present = mr_list_new();
    MR_TRY(mr_secrets_load(sandbox, MR_SANDBOX_SECRETS, sandbox->record.secret_names, present));
    bool are_same = present->count == mr_length(secrets);
    MR_EACH (const char, entry, secrets)
        are_same &= mr_contains(mr_items(present), entry);
    if (are_same)
        return 0;
    MR_TRY(mr_origin_renew_agents(sandbox));
    sandbox->record.secret_names = mr_map_names(secrets);
    return mr_secrets_replace(sandbox, MR_SANDBOX_SECRETS, secrets);
}

static int take_credentials(mr_sandbox *sandbox, const void *arg)
{
    const moor_sandbox_options *options = arg;
    if (mr_length(options->secrets))
        MR_TRY(replace_secrets(sandbox, options->secrets));
    return mr_api_keys_hold(sandbox, options->keys);
}

int mr_credentials_renew(const mr_sandbox *sandbox, const moor_sandbox_options *options)
{
    if (mr_length(options->secrets) + mr_length(options->keys) == 0)
        return 0;
    return mr_sandbox_amend(sandbox->client, sandbox->id, take_credentials, options);
}
