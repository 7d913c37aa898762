#include "store/lease.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "io/fd.h"

enum { LEASE_MS = 10000, RENEW_EVERY_MS = 2500, RELEASE_PATIENCE_MS = 3000 };
enum { FIRST_TRY_MS = 25, SLOWEST_TRY_MS = 1000 };

typedef struct {
    const char *token;   /* of one holding */
    const char *machine; /* where `pid` means the holder; NULL if that is not known */
    int64_t pid;
    int64_t expires;
} lease_record;

static const mr_field lease_fields[] = {
    MR_FIELD(lease_record, token, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(lease_record, machine, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(lease_record, pid, MR_INT, 0, NULL),
    MR_FIELD(lease_record, expires, MR_INT, 0, NULL),
    {0},
};
static const mr_type lease_type = MR_RECORD_TYPE(lease_record, lease_fields);
const mr_record_kind mr_lease_kind = {"lease", &lease_type};

struct mr_lease {
    mr_store *store;
    const char *name;
    lease_record ours;
    bool written; /* or may have been: a commit that fails can still be applied */
};

/* Containers share the kernel's boot id, but not its process numbers. */
static const char *this_machine(void)
{
    mr_bytes boot;
    struct stat pids;
    if (mr_read_file("/proc/sys/kernel/random/boot_id", 64, &boot) ||
        stat("/proc/self/ns/pid", &pids) < 0)
        return NULL;
    return mr_format("%s/%llu", mr_trim(boot), (unsigned long long)pids.st_ino);
}

/* If its number has been given to another process, the lease only takes longer to lapse. */
static bool holder_has_died(const lease_record *held)
{
    if (!held->machine || !mr_equal(held->machine, this_machine()))
        return false;
    int process = (int)syscall(SYS_pidfd_open, (pid_t)held->pid, 0);
    if (process < 0)
        return errno == ESRCH;
    bool ended = poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, 0) > 0;
    close(process);
    return ended;
}

static bool is_in_force(const lease_record *lease, int64_t now)
{
    return lease->expires > now && !holder_has_died(lease);
}

static int write_lease(mr_lease *claim, int64_t now, int64_t version)
{
    claim->ours.expires = now + LEASE_MS;
    claim->written = true;
    return mr_record_save(claim->store, &mr_lease_kind, claim->name, &claim->ours, &version);
}

/* MOOR_CONFLICT while another holds it. */
static int take_lease(void *arg)
{
    mr_lease *claim = arg;
    lease_record held = {0};
    int64_t version, now;
    MR_TRY(mr_record_load(claim->store, &mr_lease_kind, claim->name, &held, &version));
    MR_TRY(mr_store_now(claim->store, &now));
    if (version && is_in_force(&held, now))
        return MOOR_CONFLICT;
    return write_lease(claim, now, version);
}

/* MOOR_CONFLICT if it is no longer ours. */
static int find_our_lease(const mr_lease *claim, int64_t *version)
{
    lease_record held = {0};
    MR_TRY(mr_record_load(claim->store, &mr_lease_kind, claim->name, &held, version));
    return mr_equal(held.token, claim->ours.token) ? 0 : MOOR_CONFLICT;
}

static int renew_lease(void *arg)
{
    mr_lease *claim = arg;
    int64_t version, now;
    MR_TRY(find_our_lease(claim, &version));
    MR_TRY(mr_store_now(claim->store, &now));
    return write_lease(claim, now, version);
}

/* A store that fails once may be back before the lease lapses. */
static int keep_lease(void *claim)
{
    do
        MR_TRY(mr_sleep(RENEW_EVERY_MS));
    while (mr_scoped(renew_lease, claim) != MOOR_CONFLICT);
    return 0;
}

static int delete_lease(void *arg)
{
    const mr_lease *claim = arg;
    int64_t version;
    mr_deadline(mr_now() + RELEASE_PATIENCE_MS);
    MR_TRY(find_our_lease(claim, &version));
    return mr_record_save(claim->store, &mr_lease_kind, claim->name, NULL, &version);
}

static void release_lease(void *claim)
{
    if (((mr_lease *)claim)->written)
        mr_clean_up(delete_lease, claim);
}

static int hold_lease(mr_store *store, const char *name, bool waits, const mr_lease **out)
{
    mr_lease *claim = MR_NEW(mr_lease);
    *claim = (mr_lease){store, mr_strdup(name), {mr_random_id(), this_machine(), getpid()}};
    mr_defer(release_lease, claim);
    *out = claim;

    int code;
    for (int64_t began = mr_now(); (code = mr_scoped(take_lease, claim)) == MOOR_CONFLICT && waits;)
        MR_TRY(mr_sleep(MR_MIN(FIRST_TRY_MS + (mr_now() - began) / 4, SLOWEST_TRY_MS)));
    if (!code)
        mr_task_fork(keep_lease, claim);
    return code;
}

int mr_lease_hold(mr_store *store, const char *name)
{
    return hold_lease(store, name, true, &(const mr_lease *){NULL});
}

int mr_lease_claim(mr_store *store, const char *name, const mr_lease **out)
{
    return hold_lease(store, name, true, out);
}

bool mr_lease_was_lost(const mr_lease *lease)
{
    MR_SCOPE;
    mr_failure failure = *mr_failed();
    int64_t version;
    bool lost = find_our_lease(lease, &version) == MOOR_CONFLICT;
    mr_fail_as(&failure);
    return lost;
}

int mr_lease_try(mr_store *store, const char *name)
{
    int code = hold_lease(store, name, false, &(const mr_lease *){NULL});
    return code == MOOR_CONFLICT ? mr_fail(code, "another host holds the lease %s", name) : code;
}

int mr_lease_try_unless_alive(mr_store *store, const char *name)
{
    lease_record first = {0};
    MR_TRY(mr_record_load(store, &mr_lease_kind, name, &first, &(int64_t){0}));
    for (;;) {
        int code = mr_lease_try(store, name);
        if (code != MOOR_CONFLICT)
            return code;
        lease_record now = {0};
        MR_TRY(mr_record_load(store, &mr_lease_kind, name, &now, &(int64_t){0}));
        if (now.expires > first.expires)
            return code;
        MR_TRY(mr_sleep(RENEW_EVERY_MS / 10));
    }
}

int mr_lease_has_lapsed(mr_store *store, const moor_record *lease, bool *lapsed)
{
    lease_record held = {0};
    int64_t now;
    MR_TRY(mr_record_decode(&mr_lease_kind, lease, &held));
    MR_TRY(mr_store_now(store, &now));
    *lapsed = !is_in_force(&held, now);
    return 0;
}

int mr_lease_is_held(mr_store *store, const char *name, bool *held)
{
    moor_record lease;
    bool lapsed = true;
    MR_TRY(mr_store_get(store, mr_lease_kind.name, name, &lease));
    if (lease.version)
        MR_TRY(mr_lease_has_lapsed(store, &lease, &lapsed));
    *held = !lapsed;
    return 0;
}
