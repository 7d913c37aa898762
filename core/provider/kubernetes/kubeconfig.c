#include "provider/kubernetes/kubeconfig.h"

#include <unistd.h>

#include "base/base64.h"
#include "base/table.h"
#include "io/fd.h"
#include "io/pool.h"
#include "provider/kubernetes/yaml_tree.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum { LARGEST_CREDENTIAL = 1 << 20 };

static const mr_field site_fields[] = {
    MR_FIELD(mr_kube_site, server, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_kube_site, namespace, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_kube_site, context, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_kube_site, authority, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
const mr_type mr_kube_site_type = MR_RECORD_TYPE(mr_kube_site, site_fields);

typedef struct {
    const mr_json *value;
    const char *file;
} config_entry;

/* All of the user's files. The first to name a thing, or to choose a context, counts. */
typedef struct {
    const char *paths, *current;
    mr_table *clusters, *users, *contexts; /* of config_entry */
    mr_list *context_names;
} kubeconfig;

typedef struct {
    const char *path;
    mr_bytes text;
} text_reading;

static int read_small_file(void *arg)
{
    text_reading *reading = arg;
    return mr_read_file(reading->path, LARGEST_CREDENTIAL, &reading->text);
}

int mr_kube_read_text(const char *path, const char **out)
{
    text_reading reading = {path};
    /* Not with the code of a missing file, which would say that the sandbox is gone. */
    if (mr_offload(read_small_file, &reading))
        return mr_fail(MOOR_INVALID, "%s", mr_failed()->message);
    *out = mr_trim(reading.text);
    return 0;
}

const char *mr_kube_path(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    return *path == '/' || !slash ? path : mr_format("%.*s/%s", (int)(slash - file), file, path);
}

int mr_kube_read_pem(const mr_json *entry, const char *file, const char *name, const char **out)
{
    const char *data = mr_kube_text(entry, mr_format("%s-data", name));
    const char *path = mr_kube_text(entry, name);
    mr_bytes pem = {0};
    if (data && mr_base64_decode(mr_text(data), &pem))
        return mr_fail(MOOR_INVALID, "%s: %s-data is not base64", file, name);
    *out = data ? mr_trim(pem) : NULL;
    if (!data && path && mr_kube_read_text(mr_kube_path(file, path), out))
        return mr_explain("%s: %s", file, name);
    return 0;
}

static void index_entries(mr_table *table, const mr_json *document, const char *kind,
                          const char *file, mr_list *names)
{
    MR_JSON_EACH (item, mr_json_get(document, mr_format("%ss", kind))) {
        const char *name = mr_kube_text(item, "name");
        if (!name || mr_table_get(table, name))
            continue;
        config_entry *entry = MR_NEW(config_entry);
        *entry = (config_entry){mr_json_get(item, kind), file};
        mr_table_set(table, name, entry);
        if (names)
            mr_list_add(names, name);
    }
}

static int load_kubeconfig(kubeconfig *config)
{
    const char *paths = mr_getenv("KUBECONFIG"), *home = mr_getenv("HOME");
    paths = paths ? paths : mr_format("%s/.kube/config", home ? home : "");
    *config =
        (kubeconfig){paths, NULL, mr_table_new(), mr_table_new(), mr_table_new(), mr_list_new()};
    MR_EACH (const char, path, mr_items(mr_split(mr_text(paths), ':'))) {
        const mr_json *document = NULL;
        int code = mr_kube_read(path, &document);
        if (code && code != MOOR_NOT_FOUND)
            return code;
        index_entries(config->clusters, document, "cluster", path, NULL);
        index_entries(config->users, document, "user", path, NULL);
        index_entries(config->contexts, document, "context", path, config->context_names);
        if (!config->current)
            config->current = mr_kube_text(document, "current-context");
    }
    return 0;
}

/* Fills in the rest from the cluster's entry. */
static int read_cluster(mr_kube_context *context)
{
    const char *server = mr_kube_text(context->cluster, "server");
    if (!server)
        return mr_fail(MOOR_INVALID, "%s: its cluster has no server", context->cluster_file);
    if (strchr(server, '@'))
        return mr_fail(MOOR_INVALID, "%s: the URL of a server must not hold credentials",
                       context->cluster_file);
    size_t size = strlen(server);
    context->site.server = mr_format("%s%.*s", strstr(server, "://") ? "" : "https://",
                                     (int)(size - (server[size - 1] == '/')), server);
    MR_TRY(mr_kube_read_pem(context->cluster, context->cluster_file, "certificate-authority",
                            &context->ca));
    context->site.authority = context->ca ? mr_sha256(mr_text(context->ca)) : NULL;
    return 0;
}

static int find_entry(const mr_table *table, const mr_json *context, const char *kind,
                      const mr_json **value, const char **file)
{
    const char *name = mr_kube_text(context, kind);
    const config_entry *entry = name ? mr_table_get(table, name) : NULL;
    if (!entry)
        return mr_fail(MOOR_INVALID, "there is no %s \"%.200s\"", kind, name ? name : "");
    *value = entry->value;
    *file = entry->file;
    return 0;
}

static int open_context(const kubeconfig *config, const char *name, mr_kube_context *out)
{
    const config_entry *entry = mr_table_get(config->contexts, name);
    if (!entry)
        return mr_fail(MOOR_INVALID, "there is no context \"%.200s\" in %s (known: %.400s)", name,
                       config->paths, mr_join(mr_items(config->context_names), ", "));
    const mr_json *context = entry->value;
    const char *namespace = mr_kube_text(context, "namespace");
    *out = (mr_kube_context){
        .site = {.context = name, .namespace = namespace ? namespace : "default"}};
    if (find_entry(config->clusters, context, "cluster", &out->cluster, &out->cluster_file) ||
        (mr_kube_text(context, "user") &&
         find_entry(config->users, context, "user", &out->user, &out->user_file)) ||
        read_cluster(out))
        return mr_explain("the context \"%.200s\" of %s", name, entry->file);
    return 0;
}

static bool is_in_cluster(void)
{
    return mr_getenv("KUBERNETES_SERVICE_HOST") && mr_getenv("KUBERNETES_SERVICE_PORT") &&
           access(SERVICE_ACCOUNT "token", F_OK) == 0;
}

static int open_service_account(mr_kube_context *out)
{
    const char *host = mr_getenv("KUBERNETES_SERVICE_HOST");
    const char *server = mr_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                                   mr_getenv("KUBERNETES_SERVICE_PORT"));
    const char *entry = "{'server':%s,'certificate-authority':'ca.crt','tokenFile':'token'}";
    *out = (mr_kube_context){.cluster_file = SERVICE_ACCOUNT, .user_file = SERVICE_ACCOUNT};
    MR_TRY(mr_json_parse(mr_text(mr_json_format(entry, server)), &out->cluster));
    out->user = out->cluster;
    MR_TRY(mr_kube_read_text(SERVICE_ACCOUNT "namespace", &out->site.namespace));
    return read_cluster(out);
}

int mr_kube_context_named(const char *name, mr_kube_context *out)
{
    kubeconfig config;
    MR_TRY(load_kubeconfig(&config));
    if (name || config.current)
        return open_context(&config, name ? name : config.current, out);
    if (is_in_cluster())
        return open_service_account(out);
    return mr_fail(MOOR_INVALID,
                   "no cluster is chosen: there is no current-context in %s, and this is not a pod "
                   "with a service account. Set KUBECONFIG, or give the option context",
                   config.paths);
}

/* From inside, a cluster has another address, and many clusters have the same one. */
static bool is_same_cluster(const mr_kube_site *a, const mr_kube_site *b)
{
    if (a->context && b->context)
        return mr_equal(a->server, b->server);
    return a->authority && mr_equal(a->authority, b->authority);
}

int mr_kube_context_for(const mr_kube_site *site, mr_kube_context *out)
{
    kubeconfig config;
    MR_TRY(load_kubeconfig(&config));
    mr_list *names = mr_list_new();
    if (site->context && mr_table_get(config.contexts, site->context)) {
        MR_TRY(open_context(&config, site->context, out));
        if (is_same_cluster(site, &out->site))
            return 0;
    }
    if (config.current)
        mr_list_add(names, config.current);
    mr_list_extend(names, mr_items(config.context_names));
    MR_EACH (const char, name, mr_items(names))
        if (!open_context(&config, name, out) && is_same_cluster(site, &out->site))
            return 0;
    if (is_in_cluster()) {
        MR_TRY(open_service_account(out));
        if (is_same_cluster(site, &out->site))
            return 0;
    }
    return mr_fail(MOOR_DENIED, "the sandbox is in the cluster at %s, which no context of %s names",
                   site->server, config.paths);
}
