/* The SQLite store's file: its checkpoints, its size and where it may be. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "io/fd.h"
#include "store/store.h"
#include "support.h"

enum { MEBIBYTE = 1 << 20, CHECKPOINT_LOCK = 1 };

static int open_store(const char *path, mr_store **store)
{
    return mr_store_open(mr_format("sqlite:%s", path), NULL, NULL, store);
}

static int fill_log(mr_store *store, const char *log, size_t size)
{
    MR_SCOPE;
    const char *text = memset(mr_alloc(size + 1), 'x', size);
    const moor_log_entry *entries[] = {&(moor_log_entry){.seq = 1, .message = text, size}, NULL};
    return mr_store_commit(store, &(moor_commit){.log = log, .entries = entries});
}

/* Another host, which commits at the worst moments of our checkpoint. */
static struct {
    sqlite3_vfs *system, files;
    const sqlite3_io_methods *plain;
    sqlite3_io_methods methods;
    sqlite3 *connection;
    int step, commits;
} rival;

static void commit_as_rival(void)
{
    const char *sql = "INSERT INTO records VALUES ('rival', hex(randomblob(8)), 1, '')";
    rival.commits += sqlite3_exec(rival.connection, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* Just before ours, the rival's own checkpoint takes the whole log. */
static int lock_after_rival(sqlite3_file *file, int lock, int count, int flags)
{
    if (lock == CHECKPOINT_LOCK && (flags & SQLITE_SHM_LOCK) && rival.step == 1) {
        commit_as_rival();
        sqlite3_wal_checkpoint(rival.connection, NULL);
        rival.step++;
    }
    return rival.plain->xShmLock(file, lock, count, flags);
}

/* Ours has just read the log's header. This commit starts the log again. */
static int unfetch_after_rival(sqlite3_file *file, sqlite3_int64 offset, void *page)
{
    if (rival.step == 2) {
        rival.step++;
        commit_as_rival();
    }
    return rival.plain->xUnfetch(file, offset, page);
}

static int open_beside_rival(sqlite3_vfs *files, const char *name, sqlite3_file *file, int flags,
                             int *out)
{
    int status = rival.system->xOpen(files, name, file, flags, out);
    if (status == SQLITE_OK && (flags & SQLITE_OPEN_MAIN_DB)) {
        rival.plain = file->pMethods;
        rival.methods = *rival.plain;
        rival.methods.xShmLock = lock_after_rival;
        rival.methods.xUnfetch = unfetch_after_rival;
        file->pMethods = &rival.methods;
    }
    return status;
}

static int count_record(const moor_record *record, void *count)
{
    (void)record;
    ++*(int *)count;
    return 0;
}

TASK_TEST(store_file, a_commit_during_a_checkpoint_is_kept)
{
    rival.system = sqlite3_vfs_find(NULL);
    rival.files = *rival.system;
    rival.files.zName = "beside-rival";
    rival.files.xOpen = open_beside_rival;
    CHECK(sqlite3_vfs_register(&rival.files, true) == SQLITE_OK);

    const char *path = mr_format("%s/store.db", scratch_folder());
    mr_store *store;
    {
        MR_SCOPE;
        MR_TRY(open_store(path, &store));
        CHECK(
            !sqlite3_open_v2(path, &rival.connection, SQLITE_OPEN_READWRITE, rival.system->zName));
        rival.step = 1;
        MR_TRY(fill_log(store, "log", (size_t)9 * MEBIBYTE));
        CHECK(rival.step > 1);
        rival.step = 0;
        for (int i = 0; i < 5; i++)
            commit_as_rival();
        sqlite3_close(rival.connection);
    }
    int found = 0;
    MR_TRY(open_store(path, &store));
    MR_TRY(mr_store_each(store, &(mr_store_scan){"rival", NULL, NULL, count_record, &found}));
    CHECK(rival.commits >= 5 && found == rival.commits);
    return 0;
}

static off_t mebibytes_of(const char *path)
{
    struct stat file = {0};
    stat(path, &file);
    return file.st_size / MEBIBYTE;
}

/* Copies are what a crash would leave: no index, and a log that ends in zeros. */
static int copy_as_crashed(const char *path, const char *copy)
{
    MR_EACH (const char, end, MOOR_LIST("", "-wal")) {
        mr_bytes content;
        MR_TRY(mr_read_file(mr_format("%s%s", path, end), (size_t)16 * MEBIBYTE, &content));
        int *file = mr_own_fd(creat(mr_format("%s%s", copy, end), 0600));
        CHECK(write(*file, content.data, content.size) == (ssize_t)content.size);
    }
    return 0;
}

TASK_TEST(store_file, the_log_grows_ahead_of_synced_commits_and_loses_none)
{
    enum { COMMITS = 60 };
    const char *path = mr_format("%s/store.db", scratch_folder()), *copy = mr_format("%s2", path);
    mr_store *hosts[2], *recovered;
    MR_TRY(open_store(path, &hosts[0]));
    MR_TRY(open_store(path, &hosts[1]));
    struct stat wal = {0};
    int growths = 0;
    for (int seq = 1; seq <= COMMITS; seq++) {
        const moor_log_entry *entries[] = {&(moor_log_entry){.seq = seq, .message = "x", 1}, NULL};
        MR_TRY(mr_store_commit(hosts[seq % 2],
                               &(moor_commit){.log = "log", .entries = entries, .sync = true}));
        off_t before = wal.st_size;
        CHECK(stat(mr_format("%s-wal", path), &wal) == 0);
        growths += wal.st_size > before;
    }
    CHECK(growths < COMMITS / 2);

    const moor_log_entry *const *found;
    MR_TRY(copy_as_crashed(path, copy));
    MR_TRY(open_store(copy, &recovered));
    MR_TRY(mr_store_read(recovered, "log", 0, COMMITS, &found));
    CHECK(mr_length(found) == COMMITS);
    return 0;
}

/* The log that stays is at the end of the file, and the store stays open. */
static int check_disk_comes_back(const char *path)
{
    mr_store *store;
    const moor_log_entry *const *kept;
    MR_TRY(open_store(path, &store));
    MR_TRY(fill_log(store, "dropped", (size_t)20 * MEBIBYTE));
    MR_TRY(fill_log(store, "kept", MEBIBYTE));
    CHECK(mebibytes_of(path) >= 20);
    MR_TRY(mr_store_commit(store, &(moor_commit){.log = "dropped", .drop_log = true}));
    CHECK(mebibytes_of(path) == 1 && mebibytes_of(mr_format("%s-wal", path)) <= 8);
    MR_TRY(mr_store_read(store, "kept", 0, 1, &kept));
    CHECK(kept[0] && strspn(kept[0]->message, "x") == MEBIBYTE);
    return 0;
}

TASK_TEST(store_file, a_dropped_log_gives_its_disk_back)
{
    return check_disk_comes_back(mr_format("%s/store.db", scratch_folder()));
}

TASK_TEST(store_file, so_does_one_in_a_store_that_was_made_unable_to_shrink)
{
    const char *path = mr_format("%s/store.db", scratch_folder());
    {
        MR_SCOPE;
        mr_store *store;
        MR_TRY(open_store(path, &store));
    }
    sqlite3 *other;
    CHECK(sqlite3_open(path, &other) == SQLITE_OK);
    int status = sqlite3_exec(other, "PRAGMA auto_vacuum = NONE; VACUUM", NULL, NULL, NULL);
    sqlite3_close(other);
    CHECK(status == SQLITE_OK);
    return check_disk_comes_back(path);
}

/* No test can count on mounting NFS, so this replaces libc's, for folders of one name. */
int statfs(const char *path, struct statfs *system)
{
    int result = (int)syscall(SYS_statfs, path, system);
    if (strstr(path, "/on-nfs"))
        system->f_type = NFS_SUPER_MAGIC;
    return result;
}

TASK_TEST(store_file, a_network_file_system_is_refused)
{
    const char *home = mr_format("%s/on-nfs", scratch_folder());
    mr_store *store;
    CHECK_FAILS(mr_store_open(NULL, home, NULL, &store), MOOR_UNSUPPORTED, "is on NFS");
    CHECK(access(mr_format("%s/store.db", home), F_OK) < 0);
    return 0;
}
