#include "provider/native/keeper_start.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "guest/process_tree.h"
#include "guest/script.h"
#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"
#include "keeper/keeper.h"
#include "provider/native/cgroup.h"
#include "provider/native/disk_reserve.h"
#include "provider/native/gateway_link.h"
#include "provider/native/lifecycle.h"

#define STOP_SOCKET "stop.sock"
#define LOG_FILE "keeper.log"

enum { SMALL_FILE = 1 << 20, STOP_MS = 30000 };

typedef struct {
    const mr_isolation *isolation;
    const char *home, *folder;
    int folder_fd, reserve, held;
    mr_list *argv, *env;
    bool needs_scope;
} keeper_site;

static int sandbox_gone(void)
{
    return mr_fail(MOOR_NOT_FOUND, "the sandbox was destroyed, or is on another machine");
}

static int open_site(keeper_site *site)
{
    site->folder_fd = *mr_own_fd(open(site->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (site->folder_fd >= 0)
        return 0;
    return errno == ENOENT ? sandbox_gone() : mr_fail_errno("cannot open %s", site->folder);
}

/* Explicitly, because a process that the host forked may share the descriptor. */
static void unlock_site(void *site)
{
    flock(((keeper_site *)site)->folder_fd, LOCK_UN);
}

/* One host at a time starts or stops a keeper. */
static int lock_site(keeper_site *site)
{
    while (flock(site->folder_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return mr_fail_errno("cannot lock %s", site->folder);
        MR_TRY(mr_sleep(5));
    }
    mr_defer(unlock_site, site);
    return 0;
}

/* By way of the folder's descriptor, since a socket's path may have only 107 bytes. */
static struct sockaddr_un socket_address(const keeper_site *site, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", site->folder_fd,
             name);
    return address;
}

/* `*fd` is left -1 if nothing listens. */
static int dial(const keeper_site *site, const char *name, int *fd)
{
    struct sockaddr_un address = socket_address(site, name);
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    while (*fd < 0 || connect(*fd, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno == ENOENT || errno == ECONNREFUSED) {
            mr_close(fd);
            break;
        }
        if (errno != EAGAIN)
            return mr_fail_errno("cannot reach the sandbox's keeper");
        MR_TRY(mr_sleep(5));
    }
    return 0;
}

static int listen_at(const keeper_site *site, const char *name, int *out)
{
    struct sockaddr_un address = socket_address(site, name);
    unlinkat(site->folder_fd, name, 0);
    *out = *mr_own_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (*out < 0 || bind(*out, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(*out, SOMAXCONN) < 0)
        return mr_fail_errno("cannot make a socket in %s", site->folder);
    return 0;
}

/* The value of the variable that marks each of the sandbox's processes. */
static const char *stray_mark(const char *folder)
{
    return strrchr(folder, '/') + 1;
}

/* Ends the processes that a killed keeper has left, where no pid namespace ended with it. */
static int end_strays(const char *folder)
{
    MR_SCOPE;
    mr_script kill = {"ending the sandbox's processes", mr_sh_tree_kill,
                      MOOR_LIST(stray_mark(folder))};
    moor_exec_result result;
    MR_TRY(mr_child_run(mr_script_argv(&kill),
                        &(moor_exec_options){.env = MOOR_LIST("PATH=/usr/bin:/bin")}, &result));
    return mr_script_outcome(kill.what, &result);
}

static int plan_launch(void *arg)
{
    keeper_site *site = arg;
    mr_bytes text;
    moor_sandbox_spec spec = {0};
    int code = mr_read_file(mr_format("%s/" MR_SPEC_FILE, site->folder), SMALL_FILE, &text);
    if (code)
        return code == MOOR_NOT_FOUND ? sandbox_gone() : code;
    const char *rest = mr_after(text.data, MR_LAYERED_SPEC);
    if (mr_decode_stored(&mr_sandbox_spec_type, rest ? mr_format("{%s", rest) : text.data, &spec))
        return mr_explain("%s/" MR_SPEC_FILE, site->folder);
    site->reserve = mr_home_keep_reserve(site->home);
    mr_keeper_plan plan = {site->home, site->folder, &spec, mr_list_new(), site->env, -1};
    if (site->isolation->leaves_strays)
        mr_list_add(site->env, mr_format(MR_OUTER_TREE_VARIABLE "=%s", stray_mark(site->folder)));
    MR_TRY(site->isolation->launch(&plan));
    site->held = plan.held;
    mr_list_extend(site->argv, MOOR_LIST(MR_KEEPER_NAME, "launch"));
    MR_TRY(mr_cgroups_make(&plan, site->argv, &site->needs_scope));
    mr_list_extend(site->argv, mr_items(plan.args));
    return 0;
}

int mr_keeper_open_image(int *out)
{
    const char *path = mr_getenv("MOORAGE_KEEPER");
    *out = *mr_own_fd(path ? open(path, O_RDONLY | O_CLOEXEC) : mr_keeper_image());
    return *out < 0 ? mr_fail_errno("cannot open the keeper's program %s", path ? path : "") : 0;
}

static int run_to_end(const mr_child *child, moor_exec_result *result)
{
    mr_process *process;
    if (mr_child_start(child, &process))
        return mr_explain("if this machine runs no program from memory, set MOORAGE_KEEPER");
    return mr_process_finish(process, &(moor_exec_options){0}, result);
}

int mr_keeper_run(mr_child launcher, bool ask_systemd, moor_exec_result *result)
{
    launcher.command.cwd = "/";
    launcher.empty_env = true;
    launcher.program = MR_KEEPER_PATH;
    if (ask_systemd) {
        mr_list *argv = mr_list_new();
        mr_list_extend(argv, MOOR_LIST(MR_SYSTEMD_SCOPE, "env", "-i"));
        mr_list_extend(argv, launcher.command.env);
        mr_list_add(argv, launcher.program);
        mr_list_extend(argv, launcher.command.argv + 1);
        mr_child scoped = {
            {mr_items(argv), "/"}, .fds = launcher.fds, .fd_count = launcher.fd_count};
        if (run_to_end(&scoped, result) == 0 && !result->exit_code)
            return 0;
    }
    return run_to_end(&launcher, result);
}

static int or_null_device(int fd)
{
    return fd >= 0 ? fd : *mr_own_fd(open("/dev/null", O_RDONLY | O_CLOEXEC));
}

/* The sockets listen before the keeper exists, so nobody has to poll for it. */
static int launch_keeper(keeper_site *site)
{
    MR_SCOPE;
    site->argv = mr_list_new();
    site->env = mr_list_new();
    MR_TRY(mr_home_make_room(site->home));
    MR_TRY(mr_offload(plan_launch, site));

    int fds[8];
    MR_TRY(listen_at(site, STOP_SOCKET, &fds[MR_KEEPER_STOP_FD - 3]));
    MR_TRY(listen_at(site, MR_LIFECYCLE_SOCKET, &fds[MR_KEEPER_LIFECYCLE_FD - 3]));
    MR_TRY(listen_at(site, MR_KEEPER_SOCKET, &fds[MR_KEEPER_REQUEST_FD - 3]));
    MR_TRY(mr_keeper_open_image(&fds[MR_KEEPER_IMAGE_FD - 3]));
    int log = openat(site->folder_fd, LOG_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    fds[MR_KEEPER_LOG_FD - 3] = *mr_own_fd(log);
    int lifecycle = openat(site->folder_fd, MR_LIFECYCLE_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    fds[MR_KEEPER_LIFECYCLE_FILE_FD - 3] = *mr_own_fd(lifecycle);
    if (log < 0 || lifecycle < 0)
        return mr_fail_errno("cannot write in %s", site->folder);
    fds[MR_KEEPER_RESERVE_FD - 3] = or_null_device(site->reserve);
    fds[MR_KEEPER_HELD_FD - 3] = or_null_device(site->held);

    mr_command command = {mr_items(site->argv), .env = mr_items(site->env)};
    moor_exec_result ignored = {0}; /* if it failed, its log says why */
    return mr_keeper_run((mr_child){command, .fds = fds, .fd_count = MR_COUNT(fds)},
                         site->needs_scope, &ignored);
}

static int explain_start(const keeper_site *site)
{
    mr_bytes log;
    int code = mr_read_file(mr_format("%s/" LOG_FILE, site->folder), SMALL_FILE, &log);
    if (code)
        return code == MOOR_NOT_FOUND ? sandbox_gone() : code;
    const char *cause = log.size ? mr_trim(mr_utf8_prefix(log, 400)) : "it ended without a word";
    const char *remedy = site->isolation->remedy ? site->isolation->remedy(cause) : "";
    return mr_no_retry(mr_fail(MOOR_UNAVAILABLE, "%s cannot start a sandbox: %s. %s",
                               site->isolation->name, cause, remedy));
}

int mr_keeper_connect(const mr_isolation *isolation, const char *home, const char *folder,
                      mr_keeper_link *link)
{
    keeper_site site = {.isolation = isolation, .home = home, .folder = folder};
    MR_SCOPE;
    MR_TRY(open_site(&site));
    MR_TRY(dial(&site, MR_KEEPER_SOCKET, link->fd));
    if (*link->fd >= 0)
        return 0;

    MR_TRY(lock_site(&site));
    MR_TRY(dial(&site, MR_KEEPER_SOCKET, link->fd));
    if (*link->fd >= 0)
        return 0;
    if (isolation->leaves_strays && faccessat(site.folder_fd, STOP_SOCKET, F_OK, 0) == 0)
        MR_TRY(end_strays(folder));
    MR_TRY(launch_keeper(&site));
    MR_TRY(dial(&site, MR_KEEPER_SOCKET, link->fd));
    int code = *link->fd < 0 ? MOOR_UNAVAILABLE : mr_keeper_ping(link);
    if (!code)
        return mr_gateway_revive(folder);
    return code == MOOR_UNAVAILABLE ? explain_start(&site) : code;
}

int mr_keeper_dial(const char *folder, const char *name, int *fd)
{
    keeper_site site = {.folder = folder};
    MR_SCOPE;
    MR_TRY(open_site(&site));
    return dial(&site, name, fd);
}

/* bwrap outlives the keeper by a moment. */
static int remove_cgroups(const char *folder)
{
    int64_t due = mr_now() + STOP_MS;
    int code;
    while ((code = mr_cgroups_remove(folder)) == MOOR_UNAVAILABLE && mr_now() < due)
        MR_TRY(mr_sleep(5));
    return code;
}

static int end_keeper(const mr_isolation *isolation, const char *folder, bool for_good)
{
    keeper_site site = {.folder = folder};
    MR_SCOPE;
    int code = open_site(&site);
    if (code)
        return code == MOOR_NOT_FOUND ? 0 : code;
    MR_TRY(lock_site(&site));
    if (for_good)
        unlinkat(site.folder_fd, MR_SPEC_FILE, 0); /* so that nobody starts another */

    int *stop = mr_own_fd(-1);
    MR_TRY(dial(&site, STOP_SOCKET, stop));
    struct pollfd closed = {.fd = *stop, .events = POLLIN};
    for (int64_t due = mr_now() + STOP_MS; *stop >= 0 && !closed.revents;) {
        if (mr_now() >= due)
            return mr_fail(MOOR_UNAVAILABLE, "the sandbox's processes will not end");
        MR_TRY(mr_poll(&closed, 1, due));
    }
    if (*stop < 0 && isolation->leaves_strays)
        MR_TRY(end_strays(folder));
    MR_TRY(mr_gateway_stop(folder));
    return remove_cgroups(folder);
}

int mr_keeper_stop(const mr_isolation *isolation, const char *folder)
{
    return end_keeper(isolation, folder, true);
}

int mr_keeper_halt(const mr_isolation *isolation, const char *folder)
{
    return end_keeper(isolation, folder, false);
}
