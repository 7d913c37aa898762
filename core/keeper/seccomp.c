/*
 * The filter on a walled sandbox's system calls. It closes the parts of the kernel that builds and
 * tests do without, and that an ordinary user could otherwise reach, if only from a user namespace.
 * Namespaces, mounts and ptrace() stay open, for agents' own sandboxes, browsers and debuggers.
 *
 * A refusal looks like a kernel that was built without the feature, so programs fall back.
 */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keeper/keeper.h"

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

typedef struct {
    struct sock_filter steps[255]; /* so that any jump fits in its byte */
    unsigned short count;
} call_filter;

#define REFUSE_WITH(problem) (SECCOMP_RET_ERRNO | (problem))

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

static void filter_abi(call_filter *filter, uint32_t architecture, int abi)
{
    unsigned start = begin_case(filter, architecture);
    LOAD_MEMBER(filter, nr);
    filter_ioctls(filter, ioctl_call[abi]);
    filter_sockets(filter, socket_call[abi]);
    filter_sockets(filter, socketpair_call[abi]);
    if (abi == I386_ABI)
        filter_socketcall(filter);
    for (size_t i = 0; i < sizeof refused_calls / sizeof *refused_calls; i++)
        decide_if(filter, refused_calls[i][abi], REFUSE_WITH(ENOSYS));
    add_step(filter, BPF_JMP | BPF_JGE | BPF_K, X32_CALLS, 1);
    decide(filter, REFUSE_WITH(ENOSYS));
    end_case(filter, start, SECCOMP_RET_ALLOW);
}

bool mr_keeper_filter_calls(void)
{
    call_filter filter = {0};
    LOAD_MEMBER(&filter, arch);
#ifdef __x86_64__
    filter_abi(&filter, AUDIT_ARCH_X86_64, NATIVE_ABI);
    filter_abi(&filter, AUDIT_ARCH_I386, I386_ABI);
#else
    filter_abi(&filter, AUDIT_ARCH_AARCH64, NATIVE_ABI);
#endif
    decide(&filter, SECCOMP_RET_KILL_PROCESS);

    /* Without the flag, kernels before 5.16 slow down all that runs under a filter. */
    struct sock_fprog program = {filter.count, filter.steps};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program) == 0 ||
           (errno == EINVAL && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
}

#else

bool mr_keeper_filter_calls(void)
{
    return true; /* no filter has been written for this processor */
}

#endif
