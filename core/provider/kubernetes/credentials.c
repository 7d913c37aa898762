#include "provider/kubernetes/credentials.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"
#include "io/child.h"
#include "provider/kubernetes/yaml_tree.h"

/* Files are read again every minute, since the kubelet replaces a service account's token. */
enum { FILES_LAST_MS = 60000, EXPIRY_MARGIN_MS = 10000, PLUGIN_SECONDS = 120 };

static const mr_field credentials_fields[] = {
    MR_FIELD(mr_kube_credentials, server, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_kube_credentials, proxy, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_kube_credentials, ca, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_kube_credentials, certificate, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_kube_credentials, key, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_kube_credentials, headers, MR_STRING, MR_LIST, NULL),
    MR_FIELD(mr_kube_credentials, expires, MR_INT, 0, NULL),
    {0},
};
const mr_type mr_kube_credentials_type = MR_RECORD_TYPE(mr_kube_credentials, credentials_fields);

/* Each of these changes whom the host trusts or speaks as, so none may be passed over. */
static int check_supported(const mr_kube_context *context)
{
    if (mr_json_is(mr_json_get(context->cluster, "insecure-skip-tls-verify"), MR_JSON_TRUE))
        return mr_fail(
            MOOR_UNSUPPORTED,
            "%s: insecure-skip-tls-verify is not supported: give a certificate-authority",
            context->cluster_file);
    if (mr_kube_text(context->cluster, "tls-server-name"))
        return mr_fail(MOOR_UNSUPPORTED, "%s: tls-server-name is not supported",
                       context->cluster_file);
    MR_EACH (const char, name, MOOR_LIST("auth-provider", "username", "as-user-extra"))
        if (mr_kube_text(context->user, name) || mr_json_first(mr_json_get(context->user, name)))
            return mr_fail(MOOR_UNSUPPORTED,
                           "%s: %s is not supported: use a token, a certificate or an exec plug-in",
                           context->user_file, name);
    return 0;
}

static const char *describe_cluster(const mr_kube_context *context)
{
    const mr_json *config = NULL;
    MR_JSON_EACH (extension, mr_json_get(context->cluster, "extensions"))
        if (mr_equal(mr_kube_text(extension, "name"), "client.authentication.k8s.io/exec"))
            config = mr_json_get(extension, "extension");
    return mr_json_format(
        "{'server':%s,'certificate-authority-data':%s,'config':%j}", context->site.server,
        context->ca ? mr_base64(mr_text(context->ca)) : NULL, mr_json_text(config));
}

static const char *const *plugin_variables(const mr_kube_context *context, const mr_json *plugin)
{
    mr_list *env = mr_list_new();
    MR_JSON_EACH (variable, mr_json_get(plugin, "env")) {
        const char *name = mr_kube_text(variable, "name"), *value = mr_kube_text(variable, "value");
        if (name)
            mr_list_add(env, mr_format("%s=%s", name, value ? value : ""));
    }
    bool wants_cluster = mr_json_is(mr_json_get(plugin, "provideClusterInfo"), MR_JSON_TRUE);
    const char *info = mr_json_format(
        "{'apiVersion':%s,'kind':'ExecCredential','spec':{'interactive':false,'cluster':%j}}",
        mr_kube_text(plugin, "apiVersion"), wants_cluster ? describe_cluster(context) : NULL);
    mr_list_add(env, mr_format("KUBERNETES_EXEC_INFO=%s", info));
    return mr_items(env);
}

static int run_plugin(const mr_kube_context *context, const mr_json *plugin, const char *command,
                      mr_bytes *output)
{
    const char *hint = mr_kube_text(plugin, "installHint");
    const char *program =
        strchr(command, '/') ? mr_kube_path(context->user_file, command) : mr_which(command);
    if (!program || access(program, X_OK) < 0)
        return mr_fail(MOOR_DENIED, "it is not installed%s%s", hint ? ". " : "", hint ? hint : "");
    if (mr_equal(mr_kube_text(plugin, "interactiveMode"), "Always"))
        return mr_fail(MOOR_UNSUPPORTED, "it needs a terminal, and is given none");

    mr_list *argv = mr_list_new();
    mr_list_add(argv, program);
    MR_JSON_EACH (word, mr_json_get(plugin, "args"))
        mr_list_add(argv, word->text.data ? word->text.data : "");
    moor_exec_options options = {.env = plugin_variables(context, plugin),
                                 .timeout = PLUGIN_SECONDS};
    moor_exec_result result = {0};
    MR_TRY(mr_child_run(mr_items(argv), &options, &result));
    *output = (mr_bytes){result.out, result.out_size};
    if (result.timed_out)
        mr_fail(MOOR_DENIED, "it gave no answer in %d s", PLUGIN_SECONDS);
    else if (result.exit_code)
        mr_fail(MOOR_DENIED, "it failed with exit code %d", (int)result.exit_code);
    return result.exit_code ? mr_with_stderr(result.err, result.err_size) : 0;
}

/* It ends with Z, or with an offset such as +01:00. */
static bool parse_zoned_time(const char *text, int64_t *time)
{
    size_t size = strlen(text);
    const char *zone = text + (size > 6 ? size - 6 : 0);
    if (size <= 6 || (*zone != '+' && *zone != '-'))
        return mr_time_parse(text, time);
    if (!mr_time_parse(mr_format("%.*sZ", (int)(zone - text), text), time))
        return false;
    int64_t minutes = strtol(zone + 1, NULL, 10) * 60 + strtol(zone + 4, NULL, 10);
    *time -= (*zone == '+' ? minutes : -minutes) * 60000;
    return true;
}

/* Without an expiry, what it gives is good until it is refused. */
static int read_plugin_reply(mr_bytes output, mr_kube_credentials *out, const char **token)
{
    const mr_json *reply = NULL;
    const mr_json *status = mr_json_parse(output, &reply) ? NULL : mr_json_get(reply, "status");
    const char *expiry = mr_kube_text(status, "expirationTimestamp");
    *token = mr_kube_text(status, "token");
    out->certificate = mr_kube_text(status, "clientCertificateData");
    out->key = mr_kube_text(status, "clientKeyData");
    out->expires = MR_NEVER;
    if (!*token && !(out->certificate && out->key))
        return mr_fail(MOOR_DENIED, "it printed no ExecCredential with a token or a certificate");
    if (expiry && !parse_zoned_time(expiry, &out->expires))
        return mr_fail(MOOR_DENIED, "its expirationTimestamp is not an RFC 3339 time");
    out->expires -= EXPIRY_MARGIN_MS;
    return 0;
}

static int ask_plugin(const mr_kube_context *context, mr_kube_credentials *out, const char **token)
{
    const mr_json *plugin = mr_json_get(context->user, "exec");
    const char *command = mr_kube_text(plugin, "command");
    if (!command)
        return mr_fail(MOOR_INVALID, "%s: exec has no command", context->user_file);
    mr_bytes output = {0};
    if (run_plugin(context, plugin, command, &output) || read_plugin_reply(output, out, token))
        return mr_explain("the credential plug-in %s", command);
    return 0;
}

static void add_impersonation(mr_list *headers, const mr_json *user)
{
    if (mr_kube_text(user, "as"))
        mr_list_add(headers, mr_format("Impersonate-User: %s", mr_kube_text(user, "as")));
    if (mr_kube_text(user, "as-uid"))
        mr_list_add(headers, mr_format("Impersonate-Uid: %s", mr_kube_text(user, "as-uid")));
    MR_JSON_EACH (group, mr_json_get(user, "as-groups"))
        if (group->text.size)
            mr_list_add(headers, mr_format("Impersonate-Group: %s", group->text.data));
}

int mr_kube_get_credentials(const mr_kube_context *context, mr_kube_credentials *out)
{
    const mr_json *user = context->user;
    const char *file = context->user_file;
    const char *token = mr_kube_text(user, "token"), *token_file = mr_kube_text(user, "tokenFile");
    *out = (mr_kube_credentials){.server = context->site.server,
                                 .proxy = mr_kube_text(context->cluster, "proxy-url"),
                                 .ca = context->ca,
                                 .expires = mr_wall_time() + FILES_LAST_MS};
    MR_TRY(check_supported(context));
    MR_TRY(mr_kube_read_pem(user, file, "client-certificate", &out->certificate));
    MR_TRY(mr_kube_read_pem(user, file, "client-key", &out->key));
    if (token_file && mr_kube_read_text(mr_kube_path(file, token_file), &token))
        return mr_explain("%s: tokenFile", file);
    if (!token && !out->certificate && mr_json_first(mr_json_get(user, "exec")))
        MR_TRY(ask_plugin(context, out, &token));

    mr_list *headers = mr_list_new();
    if (token)
        mr_list_add(headers, mr_format("Authorization: Bearer %s", mr_trim(mr_text(token))));
    add_impersonation(headers, user);
    out->headers = mr_items(headers);
    return 0;
}
