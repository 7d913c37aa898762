/* What the keeper gives up inside bubblewrap, for itself and every command, before it serves. */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "keeper/keeper.h"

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

/*
 * Root without capabilities still owns the machine's devices and settings, so a sandbox that root
 * starts becomes a user that owns nothing. bubblewrap has left us just the capabilities for that.
 */
static bool become_nobody(void)
{
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (prctl(PR_CAPBSET_DROP, capability) < 0)
            return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return setgroups(0, NULL) == 0 && setgid(MR_SANDBOX_UID) == 0 && setuid(MR_SANDBOX_UID) == 0 &&
           syscall(SYS_capset, &header, none) == 0;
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

char **mr_keeper_confine(char **args)
{
    bool drops_root = mr_keeper_take_flag(&args, "--drop-root");
    const char *processes = mr_keeper_take_option(&args, "--processes");
    if (drops_root)
        uncover_proc();
    bool has_own_users = !drops_root || enter_own_users();
    if (!leave_keyring())
        mr_keeper_complain("cannot leave the host's keyring");
    else if (drops_root && !become_nobody())
        mr_keeper_complain("cannot give up root");
    else if (processes && !limit_own_processes(strtoul(processes, NULL, 10), has_own_users))
        mr_keeper_complain("cannot limit its processes");
    else if (!mr_keeper_filter_calls())
        mr_keeper_complain("cannot filter its system calls");
    else
        return args;
    return NULL;
}
