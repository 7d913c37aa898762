"""The default sandbox's filter and bounds, and the programs that must still work within them."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from test_cgroups import own_cgroup

DEFAULT_PROCESSES = 8192

# Each call has arguments that do nothing, and prints the name of its error.
CALLS = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#define SHOW(name, call) printf("%s %s\n", name, (call) < 0 ? strerrorname_np(errno) : "ok")
#define CALL(name) SHOW(#name, syscall(SYS_##name, -1L, 0L, 0L, 0L, 0L, 0L))
int main(void) {
    CALL(bpf); CALL(perf_event_open); CALL(userfaultfd); CALL(io_uring_setup); CALL(keyctl);
    CALL(add_key); CALL(open_by_handle_at); CALL(syslog); CALL(finit_module);
    SHOW("vsock", socket(AF_VSOCK, SOCK_STREAM, 0));
    SHOW("packet", socket(AF_PACKET, SOCK_RAW, 0));
    SHOW("netfilter", socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER));
    SHOW("typing", ioctl(-1, TIOCSTI, ""));
    SHOW("unix", socket(AF_UNIX, SOCK_STREAM, 0));
    SHOW("inet", socket(AF_INET, SOCK_DGRAM, 0));
    SHOW("route", socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
    SHOW("ioctl", ioctl(-1, TIOCGWINSZ, 0));
}
"""

# getpid() and keyctl() as a 32-bit program makes them.
CALLS_OF_I386 = r"""
#include <stdio.h>
static int call(int number) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(-1) : "r8", "r9", "r10", "r11", "memory");
    return number;
}
int main(void) { printf("%d %d", call(20) > 0, call(288)); }
"""

# Starts sleeping threads, which count as processes do, and says how many it got.
SLEEPERS = r"""
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void *rest(void *unused) { sleep(300); return unused; }
int main(int argc, char **argv) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    int count = 0;
    while (count < atoi(argv[1]) && pthread_create(&thread, &small, rest, NULL) == 0)
        count++;
    printf("%d\n", count);
    fflush(stdout);
    getchar();
}
"""


def sandbox_with(moorage, source, *options):
    sandbox = moorage.sandbox(*options)
    moorage.sh(sandbox, "cc -pthread -x c -o program -", input=source.encode())
    return sandbox


def test_calls_that_no_work_needs_are_refused(any_user):
    printed = any_user.sh(sandbox_with(any_user, CALLS), "./program")
    calls = "bpf perf_event_open userfaultfd io_uring_setup keyctl add_key open_by_handle_at syslog"
    assert dict(line.split() for line in printed.splitlines()) == {
        **dict.fromkeys([*calls.split(), "finit_module"], "ENOSYS"),
        **dict.fromkeys(["vsock", "packet", "netfilter"], "EAFNOSUPPORT"),
        **dict.fromkeys(["unix", "inet", "route"], "ok"),
        "typing": "EPERM",
        "ioctl": "EBADF",
    }


@pytest.mark.skipif(platform.machine() != "x86_64", reason="this is no x86-64")
def test_32_bit_programs_run_under_the_same_filter(moorage):
    ran = moorage.run("exec", sandbox_with(moorage, CALLS_OF_I386), "./program", status=None)
    if ran.returncode == 139:
        pytest.skip("this kernel runs no 32-bit programs")
    assert ran.stdout == b"1 -38"


def count_sleepers(moorage, sandbox, most):
    """They sleep until the test ends."""
    command = moorage.start("exec", sandbox, "./program", most, stdin=subprocess.PIPE)
    return int(command.stdout.readline())


def test_processes_are_limited_by_default_and_for_each_sandbox_alone(any_user):
    sandbox = sandbox_with(any_user, SLEEPERS)
    count = count_sleepers(any_user, sandbox, DEFAULT_PROCESSES + 50)
    assert DEFAULT_PROCESSES - 10 < count < DEFAULT_PROCESSES
    assert count_sleepers(any_user, sandbox_with(any_user, SLEEPERS), 100) == 100


def test_max_processes_needs_no_cgroup(any_user):
    sandbox = sandbox_with(any_user, SLEEPERS, "--max-processes", 30)
    any_user.sh(sandbox, "ulimit -p 1000", status=2)
    assert 20 < count_sleepers(any_user, sandbox, 100) < 30


def test_a_root_that_stays_root_gets_the_limit_from_a_cgroup(moorage):
    if os.geteuid() != 0:
        pytest.skip("the tests are not run by root")
    own_cgroup("pids")
    moorage.prefix = ["setpriv", "--bounding-set=-sys_admin"]
    sandbox = sandbox_with(moorage, SLEEPERS)
    assert count_sleepers(moorage, sandbox, DEFAULT_PROCESSES + 50) < DEFAULT_PROCESSES


def test_memory_cannot_be_filled_through_dev(any_user):
    sandbox = any_user.sandbox()
    blocks, size = any_user.sh(sandbox, "echo >/dev/shm/a && stat -fc '%b %S' /dev/shm").split()
    assert 0 < int(blocks) * int(size) <= 1 << 30
    any_user.sh(sandbox, "touch /dev/file", status=1)


def test_dev_shm_follows_the_memory_limit(moorage):
    own_cgroup("memory")
    sandbox = moorage.sandbox("--memory", "3G")
    blocks, size = moorage.sh(sandbox, "stat -fc '%b %S' /dev/shm").split()
    assert int(blocks) * int(size) == 3 << 30


def test_dev_shm_is_on_the_disk_where_bwrap_cannot_bound_it(any_user):
    old = any_user.home.parent / "bwrap"
    refuse = 'for word; do [ "${word#--}" != size ] || exit 1; done'
    old.write_text(f'#!/bin/sh\n{refuse}\nexec {shutil.which("bwrap")} "$@"\n')
    old.chmod(0o755)
    sandbox = any_user.sandbox(env={"PATH": f"{old.parent}:{os.environ['PATH']}"})
    any_user.sh(sandbox, "echo >/dev/shm/segment")
    assert len(list(any_user.home.rglob("segment"))) == 1


def test_it_is_the_first_to_go_when_memory_runs_out(any_user):
    assert any_user.sh(any_user.sandbox(), "cat /proc/self/oom_score_adj") == "1000\n"
    assert Path("/proc/self/oom_score_adj").read_text() != "1000\n"


PAGE = "data:text/html,<script>document.write(6*7)</script>"
STILL_WORK = {
    "bwrap": ("bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc echo 42", "42"),
    "unshare": ("unshare -rn sh -c 'ip link set lo up && id -u'", "0"),
    "strace": ("strace -f -e trace=write sh -c 'env echo 42' 2>&1", 'write(1, "42'),
    "gdb": ("gdb -nx -batch -ex 'catch syscall write' -ex run -ex bt --args echo 42", "#1 "),
    # With its own sandbox, which needs user namespaces and a filter of its own.
    "chromium": (f"chromium --headless --disable-gpu --dump-dom '{PAGE}'", "42</body>"),
}


@pytest.mark.slow
@pytest.mark.parametrize("program", STILL_WORK)
def test_sandboxes_and_debuggers_work_inside(any_user, program):
    if not os.path.exists(f"/usr/bin/{program}"):
        pytest.skip(f"this machine has no {program}")
    script, expected = STILL_WORK[program]
    assert expected in any_user.sh(any_user.sandbox(), script)
