/* What the keeper gives up inside bubblewrap, for itself and every command, before it serves. */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <stdint.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "keeper/keeper.h"
#include "keeper/overlay.h"
#include "keeper/seccomp.h"

#define POWER(capability) (1U << (capability))

/* To read a caller's paths, to follow them as it would, and to pass any folder's mode. */
#define POWERS_FOR_RENAMES (POWER(CAP_SYS_PTRACE) | POWER(CAP_SYS_CHROOT) | POWER(CAP_DAC_OVERRIDE))

/* Root owns every file of an image, so it needs little. A nested sandbox needs the second. */
#define POWERS_IN_IMAGE (POWER(CAP_DAC_OVERRIDE) | POWER(CAP_SETFCAP))

typedef struct {
    bool drops_root;
    const char *processes;
    int overlays;
    const char *note, *image;
    char **folders;
} confinement;

/* No namespace hides the session keyring. Where keyctl() is barred, it is for commands too. */
static bool leave_keyring(void)
{
    return syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
           errno == EPERM;
}

/*
 * bwrap covers the parts of /proc that root could write to. The sandbox's user cannot, and while
 * any part is covered the kernel lets no nested sandbox mount a /proc of its own.
 */
static void uncover_proc(void)
{
    static const char *const covers[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq",
                                         "/proc/bus"};
    for (size_t i = 0; i < sizeof covers / sizeof *covers; i++)
        umount2(covers[i], MNT_DETACH);
}

/* All of root's sandboxes have one user, so each needs a namespace in which to be counted alone. */
static bool enter_own_users(void)
{
    bool entered = setns(MR_KEEPER_USERS_FD, CLONE_NEWUSER) == 0;
    close(MR_KEEPER_USERS_FD);
    return entered;
}

static bool bound_powers(uint32_t powers)
{
    for (int capability = 0, has; (has = prctl(PR_CAPBSET_READ, capability)) >= 0; capability++)
        if (has && !((uint64_t)powers >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) < 0)
            return false;
    return true;
}

/* For this thread alone. */
static bool keep_powers(uint32_t powers)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{powers, powers, 0}};
    return syscall(SYS_capset, &header, sets) == 0;
}

/*
 * Root without capabilities still owns the machine's devices and settings, so a sandbox that root
 * starts becomes a user that owns nothing. bubblewrap has left us just the capabilities for that.
 */
static bool become_nobody(uid_t id)
{
    return prctl(PR_SET_KEEPCAPS, 1) == 0 && setgroups(0, NULL) == 0 && setgid(id) == 0 &&
           setuid(id) == 0;
}

/* Where the user's other processes count too, all that the machine now has are allowed for. */
static bool limit_own_processes(rlim_t most, bool has_own_users)
{
    struct sysinfo machine;
    if (!(has_own_users && mr_kernel_counts_by_namespace()) && sysinfo(&machine) == 0)
        most += machine.procs;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
    return setrlimit(RLIMIT_NPROC, &limit) == 0;
}

/* What root makes in the image must be the sandbox's. Changing that id lowers its capabilities. */
static bool write_as_nobody(void)
{
    setfsgid(MR_SANDBOX_UID);
    setfsuid(MR_SANDBOX_UID);
    return keep_powers(POWER(CAP_SETUID) | POWER(CAP_SETGID) | POWER(CAP_SETPCAP) |
                       POWER(CAP_SYS_ADMIN) | POWERS_IN_IMAGE);
}

static bool enter_image(const confinement *plan, char ***args)
{
    if (mr_keeper_take_flag(args, "--open-low-ports"))
        mr_keeper_tell_kernel("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    if (plan->drops_root && !write_as_nobody())
        return !mr_keeper_complain("cannot give up root");
    return mr_keeper_enter_image(plan->image, args);
}

static bool watch_renames(const confinement *plan)
{
    mr_copy_up_begin(plan->note, plan->folders);
    return mr_renames_watch();
}

/* Returns what failed, or NULL. No capability is kept outside a user namespace. */
static const char *confine_keeper(const confinement *plan)
{
    bool has_own_users = !plan->drops_root || enter_own_users();
    uint32_t for_renames = plan->overlays && has_own_users ? POWERS_FOR_RENAMES : 0;
    uint32_t for_commands = plan->image ? POWERS_IN_IMAGE : 0;
    if (plan->image && !has_own_users)
        return "cannot make a user namespace";
    if (!leave_keyring())
        return "cannot leave the host's keyring";
    if ((plan->drops_root || plan->overlays || plan->image) && !bound_powers(for_commands))
        return "cannot give up its capabilities";
    if ((plan->drops_root && !become_nobody(plan->image ? 0 : MR_SANDBOX_UID)) ||
        !keep_powers(for_renames | for_commands))
        return "cannot give up root";
    if (!mr_filter_calls() || (plan->image && !mr_filter_as_root()))
        return "cannot filter its system calls";
    if (plan->overlays && !(watch_renames(plan) && keep_powers(for_commands)))
        return "cannot watch its renames";
    if (plan->processes && !limit_own_processes(strtoul(plan->processes, NULL, 10), has_own_users))
        return "cannot limit its processes";
    return NULL;
}

char **mr_keeper_confine(char **args, int *overlays)
{
    confinement plan = {.drops_root = mr_keeper_take_flag(&args, "--drop-root")};
    plan.processes = mr_keeper_take_option(&args, "--processes");
    const char *count = mr_keeper_take_option(&args, "--overlays");
    *overlays = plan.overlays = count ? (int)strtol(count, NULL, 10) : 0;
    plan.note = mr_keeper_take_option(&args, "--note");
    plan.image = mr_keeper_take_option(&args, "--image");
    if (plan.drops_root)
        uncover_proc();
    if (plan.image && !enter_image(&plan, &args))
        return NULL;
    plan.folders = args;
    const char *failure = confine_keeper(&plan);
    if (failure)
        mr_keeper_complain(failure);
    return failure ? NULL : plan.folders;
}
