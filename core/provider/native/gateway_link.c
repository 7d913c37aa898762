#include "provider/native/gateway_link.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gateway/gateway.h"
#include "io/child.h"
#include "io/fd.h"
#include "keeper/keeper.h"
#include "provider/native/cgroup.h"
#include "provider/native/keeper_start.h"

enum { GATEWAY_MS = 40000, GATEWAY_RETRY_MS = 10 };

static bool folder_has(const char *folder, const char *name)
{
    return access(mr_format("%s/%s", folder, name), F_OK) == 0;
}

/* It does nothing if one is running. */
static int launch_gateway(const char *folder)
{
    MR_SCOPE;
    int image;
    MR_TRY(mr_keeper_open_image(&image));
    mr_list *argv = mr_list_new();
    mr_list_extend(argv, MOOR_LIST(MR_KEEPER_NAME, "gateway", folder));
    bool ask_systemd; /* with no limits in the spec, it only leaves the host's service */
    MR_TRY(mr_cgroups_make(&(mr_keeper_plan){.folder = folder, .spec = &(moor_sandbox_spec){0}},
                           argv, &ask_systemd));
    const char *roots = mr_getenv("MOORAGE_CA_FILE");
    roots = roots ? roots : mr_getenv("SSL_CERT_FILE");
    mr_child child = {
        .command = {.argv = mr_items(argv),
                    .env = MOOR_LIST(roots ? mr_format("SSL_CERT_FILE=%s", roots) : NULL)},
        .fds = (const int[]){image, image, image}, /* as far as MR_KEEPER_IMAGE_FD */
        .fd_count = 3,
    };
    moor_exec_result result;
    MR_TRY(mr_keeper_run(child, ask_systemd, &result));
    if (result.exit_code)
        return mr_fail(MOOR_UNAVAILABLE, "the sandbox's gateway cannot start: %s",
                       mr_trim((mr_bytes){result.err, result.err_size}));
    return 0;
}

/* The answer stays empty if there is no gateway, or it ends first. */
static int tell_gateway(const char *folder, const char *const *words, mr_buf *answer)
{
    MR_SCOPE;
    int *fd = mr_own_fd(-1);
    MR_TRY(mr_keeper_dial(folder, MR_GATEWAY_SOCKET, fd));
    if (*fd < 0)
        return 0;
    mr_deadline(mr_now() + GATEWAY_MS);
    mr_buf *request = mr_buf_new();
    mr_buf_add(request, MR_GATEWAY_VERSION, sizeof MR_GATEWAY_VERSION);
    MR_EACH (const char, word, words)
        mr_buf_add(request, word, strlen(word) + 1);
    if (mr_write(*fd, (mr_bytes){request->data, request->size + 1}))
        return mr_task_check();
    shutdown(*fd, SHUT_WR);
    char chunk[1024];
    for (size_t size; mr_read(*fd, chunk, sizeof chunk, &size) == 0 && size;)
        mr_buf_add(answer, chunk, size);
    return mr_task_check();
}

/* Starts the gateway if need be. `text` may be NULL. */
static int ask_gateway(const char *folder, const char *const *words, const char **text)
{
    mr_buf *answer = mr_buf_new();
    MR_TRY(tell_gateway(folder, words, answer));
    for (int64_t due = mr_now() + GATEWAY_MS; !answer->size;) {
        if (mr_now() >= due)
            return mr_fail(MOOR_UNAVAILABLE, "the sandbox's gateway does not answer");
        MR_TRY(launch_gateway(folder));
        MR_TRY(tell_gateway(folder, words, answer));
        if (!answer->size)
            MR_TRY(mr_sleep(GATEWAY_RETRY_MS));
    }
    if (answer->data[0] == '!')
        return mr_fail(MOOR_LIMIT, "%s", answer->data + 1);
    if (answer->data[0] != '+')
        return mr_fail(MOOR_IO, "the sandbox's gateway failed at \"%s\": %s", words[0],
                       answer->data + 1);
    if (text)
        *text = answer->data + 1;
    return 0;
}

static int ask_for_box(const mr_box *box, const char *const *words, const char **text)
{
    MR_TRY(mr_native_start(box));
    return ask_gateway(box->layout->reference, words, text);
}

int mr_gateway_revive(const char *folder)
{
    if (!folder_has(folder, MR_ALLOW_FILE) && !folder_has(folder, MR_PORTS_FILE))
        return 0;
    /* Without one the sandbox is cut off but usable, and the next call that needs it says why. */
    ask_gateway(folder, MOOR_LIST("ports"), NULL);
    return mr_task_check();
}

int mr_gateway_stop(const char *folder)
{
    if (!folder_has(folder, MR_GATEWAY_SOCKET))
        return 0;
    return tell_gateway(folder, MOOR_LIST("quit"), mr_buf_new());
}

/* A gateway of the first release forwards no ports, and writes no such file. */
static const char *const *direct_names(const char *folder)
{
    mr_bytes text;
    if (mr_read_file(mr_format("%s/" MR_DIRECT_FILE, folder), MR_HOST_TEXT_MAX, &text))
        text = mr_text("localhost");
    return mr_items(mr_split(text, '\n'));
}

/*
 * A JVM ignores the usual variables, and Maven from 3.9 on ignores even these properties unless it
 * is told. Java adds the whole loopback to any list of exceptions but an empty one.
 */
static const char *java_proxy_variable(const char *const *direct, const char *own_options)
{
    mr_buf *entry = mr_buf_new();
    mr_buf_puts(entry, "JAVA_TOOL_OPTIONS=");
    MR_EACH (const char, scheme, MOOR_LIST("http", "https"))
        mr_buf_printf(entry, "-D%s.proxyHost=127.0.0.1 -D%s.proxyPort=%d ", scheme, scheme,
                      MR_PROXY_PORT);
    bool has_exceptions = mr_contains(direct, "localhost") && mr_contains(direct, "127.0.0.1");
    mr_buf_printf(entry, "-Dhttp.nonProxyHosts=%s", has_exceptions ? mr_join(direct, "|") : "");
    mr_buf_puts(entry, " -Daether.connector.http.useSystemProperties=true");
    if (own_options)
        mr_buf_printf(entry, " %s", own_options);
    return entry->data;
}

const mr_command *mr_gateway_command(const char *folder, const mr_command *command)
{
    if (!folder_has(folder, MR_ALLOW_FILE))
        return command;
    const char *const *direct = direct_names(folder);
    mr_list *env = mr_list_new();
    MR_EACH (const char, name, MOOR_LIST("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"))
        mr_list_add(env, mr_format("%s=http://127.0.0.1:%d", name, MR_PROXY_PORT));
    MR_EACH (const char, name, MOOR_LIST("NO_PROXY", "no_proxy"))
        mr_list_add(env, mr_format("%s=%s", name, mr_join(direct, ",")));
    mr_list_add(env, "NODE_USE_ENV_PROXY=1");
    mr_list_extend(env, command->env);
    mr_list_add(env, java_proxy_variable(direct, mr_map_get(command->env, "JAVA_TOOL_OPTIONS")));
    mr_command *proxied = MR_NEW(mr_command);
    *proxied = *command;
    proxied->env = mr_items(env);
    return proxied;
}

static moor_port parse_exposed(const char *line)
{
    char *rest;
    moor_port port = {.port = strtol(line, &rest, 10)};
    port.url = mr_format("http://127.0.0.1:%ld", strtol(rest, &rest, 10));
    port.is_public = strtol(rest, NULL, 10);
    return port;
}

static int gateway_expose(const mr_box *box, int port, bool is_public, moor_port *out)
{
    const char *line = "";
    if (ask_for_box(box, MOOR_LIST("expose", mr_format("%d", port), is_public ? "1" : "0"), &line))
        return mr_explain("cannot expose port %d", port);
    *out = parse_exposed(line);
    return 0;
}

static int gateway_list(const mr_box *box, moor_port_callback each, void *payload)
{
    const char *lines = "";
    if (folder_has(box->layout->reference, MR_PORTS_FILE))
        MR_TRY(ask_for_box(box, MOOR_LIST("ports"), &lines));
    MR_EACH (const char, line, mr_items(mr_split(mr_text(lines), '\n'))) {
        moor_port port = parse_exposed(line);
        MR_TRY(each(&port, payload));
    }
    return 0;
}

static int gateway_unexpose(const mr_box *box, int port)
{
    if (!folder_has(box->layout->reference, MR_PORTS_FILE))
        return 0;
    return ask_for_box(box, MOOR_LIST("unexpose", mr_format("%d", port)), NULL);
}

const mr_port_methods mr_gateway_ports = {gateway_expose, gateway_list, gateway_unexpose};

static int gateway_allow(const mr_box *box, const char *const *hosts)
{
    mr_list *words = mr_list_new();
    mr_list_add(words, "allow");
    mr_list_extend(words, hosts);
    return ask_for_box(box, mr_items(words), NULL);
}

static int gateway_hold_key(const mr_box *box, const mr_bound_key *key, mr_key_stand_in *out)
{
    out->placeholder = mr_format(MR_PLACEHOLDER "%s", key->id);
    out->url = mr_format("http://localhost:%d/%s", MR_PROXY_PORT, key->id);
    return ask_for_box(
        box, MOOR_LIST("key", key->id, key->scheme, key->host, key->header, key->value), NULL);
}

/* A gateway that has ended has lost its keys, and one of the first release gives none back. */
static int gateway_recall_key(const mr_box *box, const char *id, mr_bound_key *out)
{
    mr_buf *answer = mr_buf_new();
    MR_TRY(tell_gateway(box->layout->reference, MOOR_LIST("recall", id), answer));
    const char *const *word = mr_items(mr_split(mr_text(mr_after(answer->data, "+")), '\n'));
    if (mr_length(word) != 4)
        return mr_fail(MOOR_NOT_FOUND, "the sandbox's gateway does not have that key");
    *out = (mr_bound_key){id, word[0], word[1], word[2], word[3]};
    return 0;
}

/* A domain on the web's own ports goes without one. NULL if no entry would help. */
static const char *entry_to_allow(const moor_refusal *refusal)
{
    const char *address = mr_after(refusal->reason, MR_LEADS_TO);
    const char *name = refusal->host;
    if (address && !mr_equal(name, "localhost"))
        name = mr_memdup(address, strcspn(address, ","));
    mr_hosts host;
    if ((!address && !mr_equal(refusal->reason, MR_NOT_LISTED)) ||
        mr_hosts_parse_one(name, (int)refusal->port, &host))
        return NULL;
    bool is_site = !host.is_address && !mr_hosts_are_loopback(&host);
    if (is_site && (host.port == 80 || host.port == 443))
        return mr_strdup(host.name);
    return mr_format("%s:%d", host.name, host.port);
}

static int report_refusals(const char *path, int64_t since, moor_refusal_callback each,
                           void *payload)
{
    MR_SCOPE;
    struct stat file; /* whose time is coarse, and may be rounded down */
    if (stat(path, &file) < 0 ? errno == ENOENT : file.st_mtime + 2 < since / 1000)
        return 0;
    mr_bytes text;
    int code = mr_read_file(path, (size_t)4 * MR_REFUSALS_SIZE, &text);
    if (code)
        return code == MOOR_NOT_FOUND ? 0 : code;
    MR_EACH (const char, line, mr_items(mr_split(text, '\n'))) {
        const char *const *fields = mr_items(mr_split(mr_text(line), '\t'));
        moor_refusal refusal = {.time = strtoll(line, NULL, 10)};
        if (mr_length(fields) != 4 || refusal.time < since)
            continue;
        refusal.host = fields[1];
        refusal.port = strtol(fields[2], NULL, 10);
        refusal.reason = fields[3];
        refusal.allow_host = entry_to_allow(&refusal);
        MR_TRY(each(&refusal, payload));
    }
    return 0;
}

static int gateway_refusals(const mr_box *box, int64_t since, moor_refusal_callback each,
                            void *payload)
{
    const char *folder = box->layout->reference;
    MR_EACH (const char, name, MOOR_LIST(MR_OLD_REFUSALS_FILE, MR_REFUSALS_FILE))
        MR_TRY(report_refusals(mr_format("%s/%s", folder, name), since, each, payload));
    return 0;
}

const mr_filter_methods mr_gateway_filter = {gateway_allow, gateway_hold_key, gateway_recall_key,
                                             gateway_refusals};
