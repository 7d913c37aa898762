#include "provider/native/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"

#define CGROUP_LIST "cgroups" /* in the sandbox's folder: a path on each line */
#define UNIFIED ""            /* the controller that /proc/self/cgroup gives for version 2 */

enum { CGROUP_TEXT_MAX = 4 << 20, CPU_PERIOD_US = 100000 };

/* The hierarchies by which systemd finds the processes of a service. */
static const char *const tracking_hierarchies[] = {UNIFIED, "name=systemd", NULL};

typedef struct {
    const char *folder;
    mr_list *made;
    mr_list *memberships, *mounts; /* the host's, as lines from /proc */
} cgroup_plan;

/* A file that is missing has none. One that cannot be read must not pass for that. */
static int read_lines(const char *path, mr_list **lines)
{
    mr_bytes text = {"", 0};
    int code = mr_read_file(path, CGROUP_TEXT_MAX, &text);
    *lines = mr_split(text, '\n');
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static int survey_host(cgroup_plan *plan)
{
    MR_TRY(read_lines("/proc/self/cgroup", &plan->memberships));
    return read_lines("/proc/self/mountinfo", &plan->mounts);
}

static bool names_controller(const char *commas, const char *controller)
{
    return *controller ? mr_contains(mr_items(mr_split(mr_text(commas), ',')), controller)
                       : !*commas;
}

/* The host's cgroup in the hierarchy of a controller, or NULL. */
static const char *own_cgroup(const cgroup_plan *plan, const char *controller)
{
    MR_EACH (const char, line, mr_items(plan->memberships)) {
        char *controllers = strchr(mr_strdup(line), ':'); /* NUMBER:CONTROLLERS:PATH */
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        if (names_controller(controllers, controller))
            return path;
    }
    return NULL;
}

/* The folder of a cgroup, or NULL if it is not mounted here. */
static const char *cgroup_folder(const cgroup_plan *plan, const char *controller,
                                 const char *cgroup)
{
    enum { ROOT = 3, MOUNT_POINT = 4, FEWEST_FIELDS = 10 };
    MR_EACH (const char, line, mr_items(plan->mounts)) {
        mr_list *split = mr_split(mr_text(line), ' ');
        const char **fields = mr_items(split);
        if (split->count < FEWEST_FIELDS ||
            !strstr(line, *controller ? " - cgroup " : " - cgroup2 ") ||
            (*controller && !names_controller(fields[split->count - 1], controller)))
            continue;
        const char *below = mr_equal(fields[ROOT], "/") ? cgroup : mr_after(cgroup, fields[ROOT]);
        if (below && (!*below || *below == '/'))
            return mr_format("%s%s", fields[MOUNT_POINT], mr_equal(below, "/") ? "" : below);
    }
    return NULL;
}

static const char *parent_cgroup(const char *cgroup)
{
    size_t length = (size_t)(strrchr(cgroup, '/') - cgroup);
    return length ? mr_memdup(cgroup, length) : "/";
}

static bool is_service(const char *cgroup)
{
    return cgroup && mr_equal(strrchr(cgroup, '.'), ".service");
}

static bool must_stay(void)
{
    return mr_equal(mr_getenv("MOORAGE_CGROUP"), "stay");
}

/* The folder of the slice that the host's service is in, or NULL if we cannot write there. */
static const char *writable_slice(const cgroup_plan *plan, const char *hierarchy,
                                  const char *service)
{
    const char *slice = cgroup_folder(plan, hierarchy, parent_cgroup(service));
    const char *members = slice ? mr_format("%s/cgroup.procs", slice) : NULL;
    return members && faccessat(AT_FDCWD, members, W_OK, AT_EACCESS) == 0 ? slice : NULL;
}

static bool has_user_systemd(void)
{
    const char *runtime = mr_getenv("XDG_RUNTIME_DIR");
    return runtime && access(mr_format("%s/systemd/private", runtime), F_OK) == 0 &&
           mr_which("systemd-run");
}

static mr_service_exit find_service_exit(const cgroup_plan *plan)
{
    mr_service_exit way = MR_NO_SERVICE;
    MR_EACH (const char, hierarchy, tracking_hierarchies) {
        const char *own = own_cgroup(plan, hierarchy);
        if (!is_service(own))
            continue;
        if (must_stay())
            return MR_STAY_IN_SERVICE;
        if (!writable_slice(plan, hierarchy, own))
            return has_user_systemd() ? MR_ASK_SYSTEMD : MR_STAY_IN_SERVICE;
        way = MR_LEAVE_SERVICE;
    }
    return way;
}

int mr_cgroup_service_exit(mr_service_exit *way)
{
    MR_SCOPE;
    cgroup_plan plan = {0};
    MR_TRY(survey_host(&plan));
    *way = find_service_exit(&plan);
    return 0;
}

/* It is listed before it is made, so that a host which dies leaves none that nobody knows of. */
static int make_cgroup(const cgroup_plan *plan, const char *parent, const char **out)
{
    const char *path = *out = mr_format("%s/moorage-%s", parent, strrchr(plan->folder, '/') + 1);
    if (mr_contains(mr_items(plan->made), path))
        return 0;
    const char *list = mr_format("%s/" CGROUP_LIST, plan->folder);
    int fd = *mr_own_fd(open(list, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    if (fd < 0 || dprintf(fd, "%s\n", path) < 0)
        return mr_fail_errno("cannot write %s", list);
    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        return mr_fail_errno("cannot make a cgroup in %s", parent);
    mr_list_add(plan->made, path);
    return 0;
}

static int set_control(const char *cgroup, const char *file, const char *value)
{
    int fd = *mr_own_fd(open(mr_format("%s/%s", cgroup, file), O_WRONLY | O_CLOEXEC));
    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return mr_fail_errno("cannot set %s/%s to %s", cgroup, file, value);
    return 0;
}

/*
 * In version 1 it goes below the host's cgroup. In version 2 a cgroup with processes cannot hand
 * controllers down, unless it is the root, so there it goes beside the host's.
 */
static int controlled_cgroup(const cgroup_plan *plan, const char *controller, const char **cgroup,
                             bool *unified)
{
    const char *own = own_cgroup(plan, controller), *parent = NULL;
    *unified = !own;
    if (own)
        parent = cgroup_folder(plan, controller, own);
    else if ((own = own_cgroup(plan, UNIFIED)))
        parent = cgroup_folder(plan, UNIFIED, must_stay() ? own : parent_cgroup(own));
    if (!parent)
        return mr_fail(MOOR_UNSUPPORTED, "no cgroup with the %s controller is mounted", controller);
    if (*unified)
        MR_TRY(set_control(parent, "cgroup.subtree_control", mr_format("+%s", controller)));
    return make_cgroup(plan, parent, cgroup);
}

static int limit_memory(const cgroup_plan *plan, int64_t bytes)
{
    const char *cgroup = NULL, *limit = mr_format("%" PRId64, bytes);
    bool unified;
    MR_TRY(controlled_cgroup(plan, "memory", &cgroup, &unified));
    MR_TRY(set_control(cgroup, unified ? "memory.max" : "memory.limit_in_bytes", limit));
    const char *swap = unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
    if (access(mr_format("%s/%s", cgroup, swap), F_OK) < 0)
        return 0; /* the kernel does not count swap */
    return set_control(cgroup, swap, unified ? "0" : limit);
}

static int limit_processes(const cgroup_plan *plan, int64_t count)
{
    const char *cgroup = NULL;
    bool unified;
    MR_TRY(controlled_cgroup(plan, "pids", &cgroup, &unified));
    return set_control(cgroup, "pids.max", mr_format("%" PRId64, count));
}

static int limit_cpus(const cgroup_plan *plan, double cpus)
{
    const char *cgroup = NULL, *quota = mr_format("%" PRId64, (int64_t)(cpus * CPU_PERIOD_US));
    bool unified;
    MR_TRY(controlled_cgroup(plan, "cpu", &cgroup, &unified));
    if (unified)
        return set_control(cgroup, "cpu.max", mr_format("%s %d", quota, CPU_PERIOD_US));
    MR_TRY(set_control(cgroup, "cpu.cfs_period_us", mr_format("%d", CPU_PERIOD_US)));
    return set_control(cgroup, "cpu.cfs_quota_us", quota);
}

static int refuse_limit(const char *field)
{
    mr_explain("%s: a limit needs a cgroup that this user may write to", field);
    mr_failed()->retryable = false;
    return mr_failed()->code = MOOR_UNSUPPORTED;
}

static int leave_service(const cgroup_plan *plan)
{
    MR_EACH (const char, hierarchy, tracking_hierarchies) {
        const char *own = own_cgroup(plan, hierarchy), *cgroup;
        const char *slice = is_service(own) ? writable_slice(plan, hierarchy, own) : NULL;
        if (slice)
            MR_TRY(make_cgroup(plan, slice, &cgroup));
    }
    return 0;
}

int mr_cgroups_make(const mr_keeper_plan *keeper, mr_list *argv, bool *ask_systemd)
{
    const moor_sandbox_spec *spec = keeper->spec;
    cgroup_plan plan = {keeper->folder, mr_list_new()};
    MR_TRY(survey_host(&plan));
    if (spec->memory && limit_memory(&plan, spec->memory))
        return refuse_limit("memory");
    if (spec->max_processes && limit_processes(&plan, spec->max_processes) &&
        !keeper->limits_processes)
        return refuse_limit("max_processes");
    if (!spec->max_processes && keeper->default_processes && !keeper->limits_processes)
        limit_processes(&plan, keeper->default_processes); /* nobody asked, so nothing is refused */
    if (spec->cpus && limit_cpus(&plan, spec->cpus))
        return refuse_limit("cpus");
    mr_service_exit way = find_service_exit(&plan);
    *ask_systemd = way == MR_ASK_SYSTEMD;
    if (way == MR_LEAVE_SERVICE && leave_service(&plan))
        return mr_explain("cannot leave the host's service (MOORAGE_CGROUP=stay does not try)");
    MR_EACH (const char, cgroup, mr_items(plan.made))
        mr_list_extend(argv, MOOR_LIST("--cgroup", cgroup));
    return 0;
}

int mr_cgroups_remove(const char *folder)
{
    MR_SCOPE;
    const char *name = mr_format("/moorage-%s", strrchr(folder, '/') + 1);
    mr_list *made;
    MR_TRY(read_lines(mr_format("%s/" CGROUP_LIST, folder), &made));
    MR_EACH (const char, cgroup, mr_items(made))
        if (mr_equal(strrchr(cgroup, '/'), name) && rmdir(cgroup) < 0 && errno == EBUSY)
            return mr_fail(MOOR_UNAVAILABLE, "the cgroup %s still has processes", cgroup);
    return 0;
}
