/*
 * The filter on a walled sandbox's system calls. It closes the parts of the kernel that builds and
 * tests do without, and that an ordinary user could otherwise reach, if only from a user namespace.
 * Namespaces, mounts and ptrace() stay open, for agents' own sandboxes, browsers and debuggers.
 *
 * A refusal looks like a kernel that was built without the feature, so programs fall back.
 */
#include "keeper/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__AARCH64EL__)

/* A call has a number in each ABI. No header gives those of i386 beside the machine's own. */
enum { NATIVE_ABI, I386_ABI, ABI_COUNT };
enum { I386_SOCKETCALL = 102, X32_CALLS = 0x40000000 };

static const uint32_t ioctl_call[ABI_COUNT] = {SYS_ioctl, 54};
static const uint32_t socket_call[ABI_COUNT] = {SYS_socket, 359};
static const uint32_t socketpair_call[ABI_COUNT] = {SYS_socketpair, 360};
static const uint32_t refused_calls[][ABI_COUNT] = {
    {SYS_add_key, 286},
    {SYS_bpf, 357},
    {SYS_delete_module, 129},
    {SYS_finit_module, 350},
    {SYS_init_module, 128},
    {SYS_io_uring_enter, 426},
    {SYS_io_uring_register, 427},
    {SYS_io_uring_setup, 425},
    {SYS_kexec_load, 283},
    {SYS_keyctl, 288},
    {SYS_open_by_handle_at, 342},
    {SYS_perf_event_open, 336},
    {SYS_quotactl, 131},
    {SYS_request_key, 287},
    {SYS_syslog, 103},
    {SYS_userfaultfd, 374},
};

/* arm64 has only the newer form of some calls. */
#ifdef __x86_64__
#define OLD_CALL(name) SYS_##name
#else
#define OLD_CALL(name) UINT32_MAX
#endif

enum { RENAME_CALL, RENAMEAT_CALL, RENAMEAT2_CALL, RENAME_CALL_COUNT };
static const uint32_t rename_calls[RENAME_CALL_COUNT][ABI_COUNT] = {
    {OLD_CALL(rename), 38}, {SYS_renameat, 302}, {SYS_renameat2, 353}};

static const uint32_t identity_calls[][ABI_COUNT] = {
    {SYS_setuid, 213},    {SYS_setgid, 214},    {SYS_setreuid, 203},  {SYS_setregid, 204},
    {SYS_setresuid, 208}, {SYS_setresgid, 210}, {SYS_setgroups, 206},
};

typedef struct {
    uint32_t numbers[ABI_COUNT];
    unsigned argument;
} call_argument;

/* The argument is the user, which the group follows; or the mode. */
static const call_argument chown_calls[] = {{{OLD_CALL(chown), 212}, 1},
                                            {{OLD_CALL(lchown), 198}, 1},
                                            {{SYS_fchown, 207}, 1},
                                            {{SYS_fchownat, 298}, 2}};
static const call_argument mknod_calls[] = {{{OLD_CALL(mknod), 14}, 1}, {{SYS_mknodat, 297}, 2}};

typedef struct {
    struct sock_filter steps[255]; /* so that any jump fits in its byte */
    unsigned short count;
} call_filter;

#define REFUSE_WITH(problem) (SECCOMP_RET_ERRNO | (problem))
#define FEIGN_SUCCESS REFUSE_WITH(0)

static void add_step(call_filter *filter, uint16_t code, uint32_t value, uint8_t skip_if_false)
{
    filter->steps[filter->count++] = (struct sock_filter){code, 0, skip_if_false, value};
}

/* Of an argument this is the low half, and the kernel ignores the rest of those that are tested. */
#define LOAD_MEMBER(filter, member)                                                                \
    add_step(filter, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member), 0)

static void decide(call_filter *filter, uint32_t verdict)
{
    add_step(filter, BPF_RET | BPF_K, verdict, 0);
}

/* The steps up to end_case() are for when `value` was loaded last. They must decide. */
static unsigned begin_case(call_filter *filter, uint32_t value)
{
    add_step(filter, BPF_JMP | BPF_JEQ | BPF_K, value, 0);
    return filter->count;
}

static void end_case(call_filter *filter, unsigned start, uint32_t verdict)
{
    decide(filter, verdict);
    filter->steps[start - 1].jf = (uint8_t)(filter->count - start);
}

static void decide_if(call_filter *filter, uint32_t value, uint32_t verdict)
{
    end_case(filter, begin_case(filter, value), verdict);
}

/* Other families are seldom used and often faulty, and no network namespace confines vsock. */
static void filter_sockets(call_filter *filter, uint32_t number)
{
    unsigned call = begin_case(filter, number);
    LOAD_MEMBER(filter, args[0]);
    decide_if(filter, AF_UNIX, SECCOMP_RET_ALLOW);
    decide_if(filter, AF_INET, SECCOMP_RET_ALLOW);
    decide_if(filter, AF_INET6, SECCOMP_RET_ALLOW);
    unsigned netlink = begin_case(filter, AF_NETLINK);
    LOAD_MEMBER(filter, args[2]);
    decide_if(filter, NETLINK_NETFILTER, REFUSE_WITH(EAFNOSUPPORT));
    decide_if(filter, NETLINK_XFRM, REFUSE_WITH(EAFNOSUPPORT));
    end_case(filter, netlink, SECCOMP_RET_ALLOW);
    end_case(filter, call, REFUSE_WITH(EAFNOSUPPORT));
}

/* These two type into a terminal. */
static void filter_ioctls(call_filter *filter, uint32_t number)
{
    unsigned call = begin_case(filter, number);
    LOAD_MEMBER(filter, args[1]);
    decide_if(filter, TIOCSTI, REFUSE_WITH(EPERM));
    decide_if(filter, TIOCLINUX, REFUSE_WITH(EPERM));
    end_case(filter, call, SECCOMP_RET_ALLOW);
}

/* socketcall() has the family in memory, where a filter cannot look. */
static void filter_socketcall(call_filter *filter)
{
    unsigned call = begin_case(filter, I386_SOCKETCALL);
    LOAD_MEMBER(filter, args[0]);
    decide_if(filter, SYS_SOCKET, REFUSE_WITH(ENOSYS));
    decide_if(filter, SYS_SOCKETPAIR, REFUSE_WITH(ENOSYS));
    end_case(filter, call, SECCOMP_RET_ALLOW);
}

static void refuse_calls(call_filter *filter, int abi)
{
    filter_ioctls(filter, ioctl_call[abi]);
    filter_sockets(filter, socket_call[abi]);
    filter_sockets(filter, socketpair_call[abi]);
    if (abi == I386_ABI)
        filter_socketcall(filter);
    for (size_t i = 0; i < sizeof refused_calls / sizeof *refused_calls; i++)
        decide_if(filter, refused_calls[i][abi], REFUSE_WITH(ENOSYS));
    add_step(filter, BPF_JMP | BPF_JGE | BPF_K, X32_CALLS, 1);
    decide(filter, REFUSE_WITH(ENOSYS));
}

static void load_argument(call_filter *filter, unsigned index)
{
    size_t offset = offsetof(struct seccomp_data, args) + index * sizeof(uint64_t);
    add_step(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0);
}

/* The kernel can do it for root, who is 0, and for -1, which changes nothing. */
static void feign_chown(call_filter *filter, const call_argument *chown_call, int abi)
{
    unsigned call = begin_case(filter, chown_call->numbers[abi]);
    for (unsigned i = 0; i < 2; i++) {
        load_argument(filter, chown_call->argument + i);
        add_step(filter, BPF_ALU | BPF_ADD, 1, 0);
        add_step(filter, BPF_JMP | BPF_JGT | BPF_K, 1, 1);
        decide(filter, FEIGN_SUCCESS);
    }
    end_case(filter, call, SECCOMP_RET_ALLOW);
}

static void feign_device(call_filter *filter, const call_argument *mknod_call, int abi)
{
    unsigned call = begin_case(filter, mknod_call->numbers[abi]);
    load_argument(filter, mknod_call->argument);
    add_step(filter, BPF_ALU | BPF_AND | BPF_K, S_IFMT, 0);
    decide_if(filter, S_IFCHR, FEIGN_SUCCESS);
    decide_if(filter, S_IFBLK, FEIGN_SUCCESS);
    end_case(filter, call, SECCOMP_RET_ALLOW);
}

static void feign_calls(call_filter *filter, int abi)
{
    for (size_t i = 0; i < sizeof identity_calls / sizeof *identity_calls; i++)
        decide_if(filter, identity_calls[i][abi], FEIGN_SUCCESS);
    for (size_t i = 0; i < sizeof chown_calls / sizeof *chown_calls; i++)
        feign_chown(filter, &chown_calls[i], abi);
    for (size_t i = 0; i < sizeof mknod_calls / sizeof *mknod_calls; i++)
        feign_device(filter, &mknod_calls[i], abi);
}

static void hold_renames(call_filter *filter, int abi)
{
    for (int i = 0; i < RENAME_CALL_COUNT; i++)
        decide_if(filter, rename_calls[i][abi], SECCOMP_RET_USER_NOTIF);
}

typedef void (*call_rules)(call_filter *filter, int abi);

static void filter_abi(call_filter *filter, uint32_t architecture, int abi, call_rules add_rules)
{
    unsigned start = begin_case(filter, architecture);
    LOAD_MEMBER(filter, nr);
    add_rules(filter, abi);
    end_case(filter, start, SECCOMP_RET_ALLOW);
}

/* `if_known` has flags that an older kernel lacks. */
static int install_filter(call_rules add_rules, unsigned flags, unsigned if_known)
{
    call_filter filter = {0};
    LOAD_MEMBER(&filter, arch);
#ifdef __x86_64__
    filter_abi(&filter, AUDIT_ARCH_X86_64, NATIVE_ABI, add_rules);
    filter_abi(&filter, AUDIT_ARCH_I386, I386_ABI, add_rules);
#else
    filter_abi(&filter, AUDIT_ARCH_AARCH64, NATIVE_ABI, add_rules);
#endif
    decide(&filter, SECCOMP_RET_KILL_PROCESS);

    struct sock_fprog program = {filter.count, filter.steps};
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | if_known, &program);
    if (result < 0 && errno == EINVAL)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return (int)result;
}

/* Without that flag, kernels before 5.16 slow down all that runs under a filter. */
bool mr_filter_calls(void)
{
    return install_filter(refuse_calls, 0, SECCOMP_FILTER_FLAG_SPEC_ALLOW) == 0;
}

bool mr_filter_as_root(void)
{
    return install_filter(feign_calls, 0, SECCOMP_FILTER_FLAG_SPEC_ALLOW) == 0;
}

int mr_filter_renames(void)
{
    enum { WAIT_KILLABLE = 1 << 5 }; /* from Linux 5.19: no handler interrupts a call once taken */
    return install_filter(hold_renames,
                          SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                          WAIT_KILLABLE);
}

mr_rename_call mr_rename_call_read(const struct seccomp_data *call)
{
    int abi = call->arch == AUDIT_ARCH_I386 ? I386_ABI : NATIVE_ABI;
    const __u64 *args = call->args;
    uint32_t number = (uint32_t)call->nr;
    if (number == rename_calls[RENAME_CALL][abi])
        return (mr_rename_call){{AT_FDCWD, args[0]}, {AT_FDCWD, args[1]}, false};
    bool has_flags = number == rename_calls[RENAMEAT2_CALL][abi];
    return (mr_rename_call){
        {(int)args[0], args[1]}, {(int)args[2], args[3]}, has_flags && (args[4] & RENAME_EXCHANGE)};
}

#else /* no filter has been written for this processor */

bool mr_filter_calls(void)
{
    return true;
}

bool mr_filter_as_root(void)
{
    return true;
}

int mr_filter_renames(void)
{
    errno = ENOSYS;
    return -1;
}

mr_rename_call mr_rename_call_read(const struct seccomp_data *call)
{
    (void)call;
    return (mr_rename_call){0};
}

#endif
