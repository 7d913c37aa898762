/* Sandboxes that are folders on a machine which the user's `ssh` reaches. */
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "io/child.h"
#include "io/fd.h"
#include "io/task.h"
#include "provider/cloud/service.h"
#include "provider/providers.h"
#include "provider/remote/folders.h"

#define DEFAULT_FOLDER "~/.local/state/moorage/ssh-sandboxes"

/* sshd allows ten commands on a connection, so more are spread over several. */
enum { SHARED_CONNECTIONS = 128, COMMANDS_PER_CONNECTION = 8 };

typedef struct {
    mr_remote remote;
    const char *sockets;
    int commands[SHARED_CONNECTIONS];
    mr_keyring *configurations; /* by site, as `ssh -G` prints them */
} ssh_provider;

typedef struct {
    const char *host, *port, *config, *identity, *folder;
} ssh_site;

static const mr_field ssh_site_fields[] = {
    MR_FIELD(ssh_site, host, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(ssh_site, port, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(ssh_site, config, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(ssh_site, identity, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(ssh_site, folder, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type ssh_site_type = MR_RECORD_TYPE(ssh_site, ssh_site_fields);

/* These win over the user's configuration. What runs there is untrusted, so it gets no keys. */
static const char *const ssh_settings[] = {
    "-T",
    "-oBatchMode=yes",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oGSSAPIDelegateCredentials=no",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oControlMaster=auto",
    "-oControlPersist=60",
    "-oConnectTimeout=30",
    "-oServerAliveInterval=10",
    "-oServerAliveCountMax=3",
    NULL,
};

static int find_ssh_file(const char *const *options, const char *name, const char **path)
{
    const char *given = mr_map_get(options, name);
    *path = given ? realpath(given, mr_alloc_raw(PATH_MAX)) : NULL;
    return given && !*path ? mr_fail_errno("provider_options: %s: %s", name, given) : 0;
}

static int ssh_locate(mr_provider *provider, const char *const *options, const char **text)
{
    MR_TRY(mr_check_provider_options(provider, options,
                                     MOOR_LIST("host", "port", "config", "identity", "folder")));
    const char *folder = mr_map_get(options, "folder");
    ssh_site site = {mr_map_get(options, "host"), mr_map_get(options, "port"),
                     .folder = folder ? folder : DEFAULT_FOLDER};
    if (!site.host || !*site.host)
        return mr_fail(MOOR_INVALID, "provider_options: ssh needs a host, such as host=me@build-1");
    /* A ProxyCommand may put the name in a shell command. */
    if (*site.host == '-' || strpbrk(site.host, " \t\r\n'\"`$\\;&|<>(){}"))
        return mr_fail(MOOR_INVALID, "provider_options: \"%.100s\" is not a host's name",
                       site.host);
    MR_TRY(mr_folders_check(site.folder));
    MR_TRY(find_ssh_file(options, "config", &site.config));
    MR_TRY(find_ssh_file(options, "identity", &site.identity));
    *text = mr_encode_stored(&ssh_site_type, &site);
    return 0;
}

static void leave_connection(void *commands)
{
    --*(int *)commands;
}

/* Until the current scope ends. */
static int join_connection(ssh_provider *ssh)
{
    int chosen = 0;
    while (chosen < SHARED_CONNECTIONS - 1 && ssh->commands[chosen] >= COMMANDS_PER_CONNECTION)
        chosen++;
    mr_defer(leave_connection, &ssh->commands[chosen]);
    ssh->commands[chosen]++;
    return chosen;
}

static mr_list *ssh_command(const ssh_site *site, const char *option)
{
    mr_list *argv = mr_list_new();
    mr_list_add(argv, "ssh");
    mr_list_extend(argv, ssh_settings);
    mr_list_add(argv, option);
    if (site->config)
        mr_list_extend(argv, MOOR_LIST("-F", site->config));
    if (site->identity)
        mr_list_extend(argv, MOOR_LIST("-i", site->identity));
    if (site->port)
        mr_list_extend(argv, MOOR_LIST("-p", site->port));
    mr_list_extend(argv, MOOR_LIST("--", site->host));
    return argv;
}

static int read_configuration(ssh_provider *ssh, const mr_box *box, const ssh_site *site,
                              const char **text)
{
    if ((*text = mr_keyring_find(ssh->configurations, box->site, NULL)))
        return 0;
    moor_exec_result result;
    MR_TRY(mr_child_run(mr_items(ssh_command(site, "-G")), NULL, &result));
    MR_TRY(mr_expect_success(&result, "reading the configuration of ssh"));
    mr_keyring_keep(ssh->configurations, box->site, result.out);
    *text = result.out;
    return 0;
}

/*
 * No option can undo a SendEnv, so ssh runs without the variables that it would send. It keeps
 * those that it needs to connect, which hold no secret.
 */
static mr_list *withhold_variables(const char *configuration)
{
    const char *const *needed = MOOR_LIST("PATH", "HOME", "SHELL", "SSH_AUTH_SOCK", "KRB5CCNAME");
    mr_list *argv = mr_list_new();
    mr_list_add(argv, "env");
    MR_EACH (const char, line, mr_items(mr_split(mr_text(configuration), '\n'))) {
        const char *pattern = mr_after(line, "sendenv ");
        for (char **entry = environ; pattern && *entry; entry++) {
            const char *name = mr_map_name(*entry);
            if (*name && fnmatch(pattern, name, 0) == 0 && !mr_contains(needed, name))
                mr_list_extend(argv, MOOR_LIST("-u", name));
        }
    }
    return argv;
}

/* The login shell may be csh or fish, so it gets a plain line, and the command goes by stdin. */
static int ssh_connect(const mr_box *box, const char *const *argv, mr_process **out)
{
    ssh_provider *ssh = MR_OWNER(box->provider, ssh_provider, remote.provider);
    ssh_site site = {0};
    MR_TRY(mr_decode_stored(&ssh_site_type, box->site, &site));
    mr_buf *command = mr_buf_new();
    mr_buf_puts(command, "exec");
    MR_EACH (const char, word, argv)
        mr_buf_printf(command, " %s", mr_shell_quote(word));

    /* A socket's path is short, so it is given from its own folder. */
    MR_TRY(mr_make_folders(ssh->sockets));
    const char *configuration = NULL;
    MR_TRY(read_configuration(ssh, box, &site, &configuration));
    const char *socket =
        mr_format("-oControlPath=%.24s-%d", mr_sha256(mr_text(box->site)), join_connection(ssh));
    mr_list *line = withhold_variables(configuration);
    mr_list_extend(line, mr_items(ssh_command(&site, socket)));
    mr_list_add(line,
                mr_format("exec sh -c 'eval \"$(dd bs=%zu count=1 iflag=fullblock 2>/dev/null)\"'",
                          command->size));
    /* The shared connection may depend on a ProxyCommand that this client started. */
    mr_child client = {{mr_items(line), ssh->sockets, .has_input = true}, .spares_group = true};
    MR_TRY(mr_child_start(&client, out));
    int code = (*out)->write(*out, mr_buf_bytes(command));
    return code == MOOR_CLOSED ? mr_task_check() : code; /* its stderr will say why */
}

mr_provider *mr_ssh_provider(const char *home)
{
    ssh_provider *ssh = MR_NEW(ssh_provider);
    ssh->remote = (mr_remote){
        {.name = "ssh",
         .locate = ssh_locate,
         .create = mr_folders_create,
         .destroy = mr_folders_destroy,
         .list = mr_folders_list,
         .status = mr_folders_status},
        .connect = ssh_connect,
    };
    ssh->configurations = mr_keyring_new();
    ssh->sockets = mr_format("%s/ssh", home);
    mr_remote_init(&ssh->remote);
    return &ssh->remote.provider;
}
