#include "store/sqlite/database.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define APPLICATION_ID 0x4D6F6F72 /* "Moor" */
#define SCHEMA_VERSION 1

/* SQLite's own wait cannot be cancelled, so it is short and the store tries again. */
enum { BUSY_TIMEOUT_MS = 50 };

enum {
    CHECKPOINT_PAGES = 1000,   /* SQLite's own default */
    WAL_WRITE_LOCK = 0,        /* its number in SQLite's file format */
    WAL_PAGE_SIZE = 8192 + 24, /* with its header */
    SHORT_WAL = 256 << 10,
    WAL_MARGIN = 64 << 10, /* room for a turn's commits */
    WAL_STEP = 1 << 20,
    FEWEST_FREED_PAGES = 128,
    MOST_REWRITTEN_PAGES = 32768, /* other hosts wait meanwhile */
    INCREMENTAL_VACUUM = 2,
};

/*
 * An entry's key is its log's number, shifted left by 32 bits, plus its own. The news names the log
 * of each recent commit, so that a host with many sessions looks only at those that have changed.
 */
static const char database_schema[] =
    "CREATE TABLE records (kind TEXT NOT NULL, id TEXT NOT NULL, version INTEGER NOT NULL,"
    "  data TEXT, PRIMARY KEY (kind, id)) WITHOUT ROWID;"
    "CREATE TABLE logs (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);"
    "CREATE TABLE entries (key INTEGER PRIMARY KEY, time INTEGER, source INTEGER, turn TEXT,"
    "  message TEXT);"
    "CREATE TABLE news (number INTEGER PRIMARY KEY, log TEXT NOT NULL);";

/*
 * Pages of twice the usual size halve the system calls of a burst. A file can be made able to
 * shrink only while it is blank, or by rewriting it.
 */
static const char database_format[] = "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL";

/* Logs are written at their end and read in order, so a larger cache would only take memory. */
static const char database_settings[] =
    "PRAGMA journal_mode = WAL;"
    "PRAGMA synchronous = NORMAL;"
    "PRAGMA cache_size = -1024;"
    "PRAGMA journal_size_limit = 8388608;";

static const char *database_name(const mr_database *database)
{
    return database->path ? database->path : "in memory";
}

/* SQLite's own words, such as "disk I/O error", leave out the cause. */
static int fail_for_system(const mr_database *database)
{
    sqlite3 *handle = database->connection.handle;
    const char *name = database_name(database), *words = sqlite3_errmsg(handle);
    errno = sqlite3_system_errno(handle);
    if (!errno)
        return mr_fail(MOOR_STORE, "the store %s: %s", name, words);
    mr_fail_errno("the store %s: %s", name, words);
    return mr_failed()->code = MOOR_STORE;
}

static int check_status(const mr_database *database, int status)
{
    const char *name = database_name(database);
    switch (status) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return 0;
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return mr_fail(MOOR_UNAVAILABLE, "the store %s is locked by another program", name);
    case SQLITE_CONSTRAINT:
        return mr_fail(MOOR_CONFLICT, "the log already has an entry of that number");
    case SQLITE_NOMEM:
        return mr_fail(MOOR_NO_MEMORY, "out of memory");
    case SQLITE_NOTADB:
        return mr_fail(MOOR_STORE, "the store %s is not a SQLite database", name);
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
        return fail_for_system(database);
    default:
        return mr_fail(MOOR_STORE, "the store %s: %s", name,
                       sqlite3_errmsg(database->connection.handle));
    }
}

int mr_database_exec(const mr_database *database, const char *sql)
{
    return check_status(database, sqlite3_exec(database->connection.handle, sql, NULL, NULL, NULL));
}

int mr_database_prepare(const mr_database *database, const char *sql, sqlite3_stmt **statement)
{
    sqlite3 *handle = database->connection.handle;
    for (*statement = NULL; (*statement = sqlite3_next_stmt(handle, *statement));)
        if (mr_equal(sqlite3_sql(*statement), sql))
            return 0;
    int status = sqlite3_prepare_v3(handle, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL);
    return check_status(database, status);
}

int mr_database_step(const mr_database *database, sqlite3_stmt *statement, bool *row)
{
    int status = sqlite3_step(statement);
    if (row)
        *row = status == SQLITE_ROW;
    MR_TRY(check_status(database, status));
    if (status == SQLITE_DONE)
        sqlite3_reset(statement);
    return 0;
}

/* If it fails, the next use tries again, and never sees what was not committed. */
static int roll_back(const mr_database *database)
{
    if (sqlite3_get_autocommit(database->connection.handle))
        return SQLITE_OK;
    sqlite3_step(database->rollback);
    return sqlite3_reset(database->rollback);
}

static void release_database(void *arg)
{
    mr_database *database = arg;
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(database->connection.handle, each));)
        sqlite3_reset(each);
    roll_back(database);
    mr_connection_unlock(&database->connection);
}

int mr_database_hold(mr_database *database)
{
    mr_connection_lock(&database->connection);
    mr_defer(release_database, database);
    /* It is prepared ahead, since there may be no memory for that when it is needed. */
    MR_TRY(mr_database_prepare(database, "ROLLBACK", &database->rollback));
    return check_status(database, roll_back(database));
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

/* Its one row, for the current scope. */
static int select_facts(const mr_database *database, const char *sql, sqlite3_stmt **facts)
{
    MR_TRY(mr_database_prepare(database, sql, facts));
    mr_defer(finalize_statement, *facts);
    return mr_database_step(database, *facts, NULL);
}

/*
 * Before 3.51.3, SQLite loses commits if another connection restarts the write-ahead log just as a
 * checkpoint begins (its "WAL-reset bug"). So a checkpoint holds the lock of writers, and is left
 * to whoever has that already. SQLITE_CHECKPOINT_FULL would go on without the lock.
 */
static void checkpoint_alone(sqlite3 *handle)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (file->pMethods->xShmLock(file, WAL_WRITE_LOCK, 1, SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE))
        return;
    sqlite3_wal_checkpoint(handle, "main");
    file->pMethods->xShmLock(file, WAL_WRITE_LOCK, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
}

static int checkpoint_if_due(void *arg, sqlite3 *handle, const char *name, int pages)
{
    mr_database *database = arg;
    (void)name;
    database->wal_pages = pages;
    if (pages >= CHECKPOINT_PAGES || database->shrinking)
        checkpoint_alone(handle);
    return SQLITE_OK;
}

/* SQLite takes zeros for the log's end. If they cannot be written, a sync only takes longer. */
void mr_database_extend_wal(const mr_database *database)
{
    static char zeros[WAL_MARGIN];
    sqlite3_file *wal = NULL;
    sqlite3_int64 size, used = (int64_t)database->wal_pages * WAL_PAGE_SIZE;
    sqlite3_file_control(database->connection.handle, "main", SQLITE_FCNTL_JOURNAL_POINTER,
                         (void *)&wal);
    if (used < SHORT_WAL || !wal || !wal->pMethods || wal->pMethods->xFileSize(wal, &size) ||
        size >= used + WAL_MARGIN)
        return;
    int64_t goal = MR_MIN(size + MR_MIN(size, WAL_STEP), (int64_t)CHECKPOINT_PAGES * WAL_PAGE_SIZE);
    while (size < goal && !wal->pMethods->xWrite(wal, zeros, sizeof zeros, size))
        size += sizeof zeros;
}

static int choose_vacuum(const mr_database *database, const char **sql)
{
    MR_SCOPE;
    sqlite3_stmt *facts = NULL;
    MR_TRY(select_facts(database,
                        "SELECT freelist_count, page_count - freelist_count, auto_vacuum "
                        "FROM pragma_freelist_count, pragma_page_count, pragma_auto_vacuum",
                        &facts));
    int64_t freed = sqlite3_column_int64(facts, 0), used = sqlite3_column_int64(facts, 1);
    if (freed < FEWEST_FREED_PAGES)
        return 0;
    if (sqlite3_column_int(facts, 2) == INCREMENTAL_VACUUM)
        *sql = "PRAGMA incremental_vacuum";
    else if (used <= MR_MIN(freed, MOST_REWRITTEN_PAGES))
        *sql = "PRAGMA auto_vacuum = INCREMENTAL; VACUUM";
    return 0;
}

static int shrink_database(void *arg)
{
    mr_database *database = arg;
    const char *sql = NULL;
    MR_TRY(choose_vacuum(database, &sql));
    if (!sql)
        return 0;
    /* The write-ahead log is cut back only by the next write, so one follows. */
    database->shrinking = true;
    return mr_database_exec(database,
                            mr_format("%s; PRAGMA application_id = %d", sql, APPLICATION_ID));
}

void mr_database_shrink(mr_database *database)
{
    mr_protect(shrink_database, database);
    database->shrinking = false;
}

/* Only reads, so that a file which is not ours stays as it was. */
static int inspect_database(const mr_database *database, bool *blank)
{
    MR_SCOPE;
    sqlite3_stmt *facts = NULL;
    MR_TRY(select_facts(database,
                        "SELECT application_id, user_version,"
                        "  (SELECT count(*) FROM sqlite_master)"
                        "FROM pragma_application_id, pragma_user_version",
                        &facts));

    int application = sqlite3_column_int(facts, 0), version = sqlite3_column_int(facts, 1);
    *blank = !application && !version && !sqlite3_column_int(facts, 2);
    if (!*blank && application != APPLICATION_ID)
        return mr_fail(MOOR_STORE, "the store %s is another program's database", database->path);
    if (version > SCHEMA_VERSION)
        return mr_fail(MOOR_STORE,
                       "the store %s is from a newer Moorage (its schema is version %d, and this "
                       "one knows %d); upgrade Moorage",
                       database->path, version, SCHEMA_VERSION);
    return 0;
}

static int set_up_database(mr_database *database)
{
    MR_SCOPE;
    bool blank;
    MR_TRY(mr_database_hold(database));
    MR_TRY(inspect_database(database, &blank));
    if (blank)
        MR_TRY(mr_database_exec(database, database_format));
    MR_TRY(mr_database_exec(database, database_settings));
    if (!blank)
        return 0;

    /* Another host may have got there first. */
    MR_TRY(mr_database_exec(database, "BEGIN IMMEDIATE"));
    MR_TRY(inspect_database(database, &blank));
    if (!blank)
        return 0;
    return mr_database_exec(
        database, mr_format("%s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                            database_schema, APPLICATION_ID, SCHEMA_VERSION));
}

/* Hosts share the log's index through memory, so two machines would overwrite each other. */
static int check_is_local(const char *path)
{
    static const struct {
        uint32_t type;
        const char *name;
    } networked[] = {
        {0x6969, "NFS"},        {0x517B, "SMB"},        {0xFF534D42, "SMB"},  {0xFE534D42, "SMB"},
        {0x00C36400, "Ceph"},   {0x5346414F, "AFS"},    {0x6B414653, "AFS"},  {0x47504653, "GPFS"},
        {0x0BD00BD0, "Lustre"}, {0x19830326, "BeeGFS"}, {0x01161970, "GFS2"}, {0x7461636F, "OCFS2"},
    };
    struct statfs system;
    if (statfs(path, &system) < 0 && statfs(dirname(mr_strdup(path)), &system) < 0)
        return 0; /* opening it will say why */
    for (size_t i = 0; i < MR_COUNT(networked); i++)
        if ((uint32_t)system.f_type == networked[i].type)
            return mr_fail(MOOR_UNSUPPORTED,
                           "the store %s is on %s, where SQLite can lose commits: set "
                           "$MOORAGE_HOME to a folder on a local disk, or use a PostgreSQL store",
                           path, networked[i].name);
    return 0;
}

static int connect_database(mr_database *database)
{
    const char *path = database->path, *name = ":memory:";
    if (path) {
        MR_TRY(check_is_local(path));
        /* Not open(): closing a descriptor would drop the locks of this process's other clients. */
        if (mknod(path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
            return mr_fail_errno("cannot create the store %s", path);
        /* SQLite gives a meaning to some relative names. */
        name = path[0] == '/' ? path : mr_format("./%s", path);
    }
    MR_TRY(check_status(database, mr_connection_open(&database->connection, name)));
    /* SQLite settles for reading if its first try fails, even for want of a descriptor. */
    if (path && sqlite3_db_readonly(database->connection.handle, "main") &&
        eaccess(path, W_OK) == 0) {
        mr_connection_close(&database->connection);
        return mr_fail(MOOR_UNAVAILABLE, "the store %s cannot be opened for writing", path);
    }
    sqlite3_busy_timeout(database->connection.handle, BUSY_TIMEOUT_MS);
    sqlite3_wal_hook(database->connection.handle, checkpoint_if_due, database);
    return 0;
}

int mr_database_open(mr_database *database)
{
    if (!database->connection.handle)
        MR_TRY(connect_database(database));
    return set_up_database(database);
}
