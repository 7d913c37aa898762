#include "session/agents/npmrc.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/json.h"
#include "io/child.h"
#include "io/fd.h"
#include "io/task.h"

enum { NPM_FILE_MAX = 16 << 20 };

/* ${NAME} stays as it is if there is no such variable, and ${NAME?} goes. */
static const char *expand_npm_variables(const char *text)
{
    mr_buf *out = mr_buf_new();
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));) {
        bool is_optional = end[-1] == '?';
        const char *value =
            mr_getenv(mr_memdup(start + 2, (size_t)(end - start) - 2 - is_optional));
        mr_buf_add(out, text, (size_t)((value || is_optional ? start : end + 1) - text));
        if (value)
            mr_buf_add(out, value, strlen(value));
        text = end + 1;
    }
    mr_buf_add(out, text, strlen(text));
    return mr_memdup(out->data, out->size);
}

/* Either side of a line's `=`: in quotes, or else up to a comment. */
static const char *npmrc_word(const char *text)
{
    char *word = mr_trim(mr_text(text)), *end = word;
    size_t size = strlen(word);
    if (size > 1 && strchr("\"'", *word) && word[size - 1] == *word) {
        const mr_json *json = NULL;
        bool is_json = *word == '"' && mr_json_parse(mr_text(word), &json) == 0;
        return is_json ? mr_json_string(json) : mr_memdup(word + 1, size - 2);
    }
    for (const char *next = word; *next && !strchr(";#", *next); next++) {
        next += *next == '\\' && next[1] && strchr(";#\\", next[1]);
        *end++ = *next;
    }
    return mr_trim((mr_bytes){word, (size_t)(end - word)});
}

static const char *npm_setting(const char *const *settings, const char *name)
{
    const char *value = mr_map_get(settings, name);
    return value && !mr_contains(MOOR_LIST("", "null", "false"), value) ? value : NULL;
}

static const char *from_users_home(const char *path)
{
    const char *rest = mr_after(path, "~/");
    return rest && mr_getenv("HOME") ? mr_format("%s/%s", mr_getenv("HOME"), rest) : path;
}

/* As npm does, it passes over a file that is missing. */
static int read_npm_file(const char *path, mr_bytes *text)
{
    *text = mr_text("");
    path = path ? from_users_home(path) : NULL;
    return path && access(path, R_OK) == 0 ? mr_read_file(path, NPM_FILE_MAX, text) : 0;
}

/* The items of a list, `NAME[]=ITEM`, become the lines of one value. */
static int add_npmrc_file(const char *path, mr_list *settings)
{
    mr_bytes text;
    mr_list *own = mr_list_new();
    MR_TRY(read_npm_file(path, &text));
    MR_EACH (const char, line, mr_items(mr_split(mr_without_bom(text), '\n'))) {
        char *value = mr_trim(mr_text(line));
        if (*value == '[')
            break; /* npm looks in no section */
        const char *name = expand_npm_variables(npmrc_word(strsep(&value, "=")));
        if (!*name || !value)
            continue;
        const char *item = expand_npm_variables(npmrc_word(value)), *list = strstr(name, "[]");
        name = list ? mr_memdup(name, (size_t)(list - name)) : name;
        const char *earlier = list ? mr_map_get(mr_items(own), name) : NULL;
        item = earlier ? mr_format("%s\n%s", earlier, item) : item;
        mr_list_add(own, mr_format("%s=%s", name, item));
    }
    mr_list_extend(settings, mr_items(own));
    return 0;
}

static void add_npm_variables(mr_list *settings)
{
    const size_t prefix = strlen("npm_config_");
    for (char **entry = environ; *entry; entry++) {
        const char *value = strchr(*entry, '=');
        if (strncasecmp(*entry, "npm_config_", prefix) != 0 || !value || !value[1])
            continue;
        char *name = mr_map_name(*entry + prefix);
        for (char *c = name; *c && *name != '/'; c++)
            *c = (char)(*c == '_' && c > name ? '-' : tolower((unsigned char)*c));
        mr_list_add(settings, mr_format("%s=%s", name, expand_npm_variables(value + 1)));
    }
}

int mr_npmrc_read(const char *const **settings)
{
    mr_list *variables = mr_list_new(), *users = mr_list_new(), *all = mr_list_new();
    add_npm_variables(variables);
    const char *chosen = npm_setting(mr_items(variables), "userconfig");
    MR_TRY(add_npmrc_file(chosen ? chosen : "~/.npmrc", users));
    mr_list_extend(users, mr_items(variables));
    MR_TRY(add_npmrc_file(npm_setting(mr_items(users), "globalconfig"), all));
    mr_list_extend(all, mr_items(users));
    *settings = mr_items(all);
    return 0;
}

int mr_npmrc_registry(const char **url)
{
    const char *const *settings;
    MR_TRY(mr_npmrc_read(&settings));
    const char *npm = mr_which("npm");
    if ((*url = npm_setting(settings, "registry")) || !npm)
        return 0;
    /* It runs outside any project, whose settings must not count. A broken npm counts as none. */
    moor_exec_result result;
    if (mr_child_run(MOOR_LIST(npm, "config", "get", "registry", "--no-update-notifier"),
                     &(moor_exec_options){.cwd = "/"}, &result))
        return mr_task_check();
    const char *said = mr_trim((mr_bytes){result.out, result.out_size});
    if (!result.exit_code && mr_after(said, "http"))
        *url = said;
    return 0;
}

/* "//host:port/path", without any user and password. */
static char *without_scheme(const char *url)
{
    const char *host = strstr(url, "://") ? strstr(url, "://") + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    return mr_format("//%s", at ? at + 1 : host);
}

static bool bypasses_npm_proxy(const char *const *settings, const char *url)
{
    char *host = without_scheme(url) + 1;
    *host = '.';
    host[strcspn(host, ":/")] = '\0';
    char *domains = mr_strdup(npm_setting(settings, "noproxy"));
    MR_EACH (const char, name, MOOR_LIST("no_proxy", "NO_PROXY"))
        domains = domains ? domains : mr_strdup(mr_getenv(name));
    for (const char *domain; (domain = strsep(&domains, ", \n"));) {
        const char *end = mr_format(".%s", domain + strspn(domain, "."));
        if (strlen(end) <= strlen(host) && !strcasecmp(host + strlen(host) - strlen(end), end))
            return true;
    }
    return false;
}

/* `cafile` and `ca` replace the usual certificates, and Node's own variable adds to them. */
static int find_npm_certificates(const char *const *settings, mr_bytes *out)
{
    mr_bytes usual, extra;
    MR_TRY(read_npm_file(npm_setting(settings, "cafile"), out));
    if (!out->size)
        *out = mr_text(npm_setting(settings, "ca"));
    if (out->size || !mr_getenv("NODE_EXTRA_CA_CERTS"))
        return 0;
    MR_TRY(read_npm_file(mr_http_ca_file(), &usual));
    MR_TRY(read_npm_file(mr_getenv("NODE_EXTRA_CA_CERTS"), &extra));
    *out = mr_text(mr_format("%s\n%s", usual.data, extra.data));
    return 0;
}

int mr_npmrc_route(const char *const *settings, mr_http_request *request)
{
    const char *proxy = npm_setting(settings, "https-proxy");
    proxy = proxy ? proxy : npm_setting(settings, "proxy");
    request->route.proxy = bypasses_npm_proxy(settings, request->url) ? "" : proxy;
    return mr_after(request->url, "http:") ? 0
                                           : find_npm_certificates(settings, &request->route.ca);
}

static const char *npm_credential(const char *const *settings, const char *place, const char *name)
{
    return npm_setting(settings, mr_format("%s:%s", place, name));
}

static const char *npm_authorization(const char *const *settings, const char *place)
{
    const char *token = npm_credential(settings, place, "_authToken");
    const char *basic = npm_credential(settings, place, "_auth");
    const char *user = npm_credential(settings, place, "username");
    const char *encoded = npm_credential(settings, place, "_password");
    mr_bytes password;
    if (!basic && user && encoded && mr_base64_decode(mr_text(encoded), &password) == 0)
        basic = mr_base64(mr_text(mr_format("%s:%s", user, password.data)));
    if (token)
        return mr_format("Authorization: Bearer %s", token);
    return basic ? mr_format("Authorization: Basic %s", basic) : NULL;
}

/* The longest start of the URL that has any credentials counts, with or without its last slash. */
int mr_npmrc_sign(const char *const *settings, mr_http_request *request)
{
    char *place = without_scheme(request->url);
    for (char *slash; (slash = strrchr(place, '/')) > place + 1;) {
        slash[slash[1] ? 1 : 0] = '\0';
        const char *header = npm_authorization(settings, place);
        const char *certificate = npm_credential(settings, place, "certfile");
        if (!header && !certificate)
            continue;
        request->headers = mr_concat(MOOR_LIST(header), NULL);
        MR_TRY(read_npm_file(certificate, &request->route.certificate));
        return read_npm_file(npm_credential(settings, place, "keyfile"), &request->route.key);
    }
    return 0;
}
