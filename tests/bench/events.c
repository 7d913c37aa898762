/*
 * What an event costs its host, from the agent's journal to SQLite and on to a C callback.
 *
 * CPU is compared with a bare loop that parses the same line with yajl and inserts it in batches.
 * The agent's CPU and the keeper's are not the host's. Each measurement has a process of its own.
 *
 *     ci/build dev bench-events && build/dev/bench-events
 */
#include <err.h>
#include <ftw.h>
#include <moorage.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

enum { CPU_EVENTS = 100000, ROUNDS = 5, BATCH = 1000 };

/* Shared with the process that measures. */
static struct {
    double cpu_seconds;
    long peak_kib;
    char line[1024]; /* one of the agent's */
} * outcome;

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void must(const moor_error *error)
{
    if (error)
        errx(1, "%s", error->message);
}

static int count_text(const moor_event *event, void *count)
{
    if (event->type == MOOR_EVENT_TYPE_TEXT && ++*(long *)count == 1)
        snprintf(outcome->line, sizeof outcome->line, "%s", event->message);
    return 0;
}

static moor_error *follow_burst(moor_session *session, long events, long *seen)
{
    char prompt[32];
    snprintf(prompt, sizeof prompt, "burst %ld", events);
    moor_turn *turn;
    double start = cpu_seconds();
    moor_error *error = moor_session_prompt(session, prompt, NULL, &turn);
    if (!error)
        error = moor_turn_events(turn, count_text, seen, NULL);
    outcome->cpu_seconds = cpu_seconds() - start;
    moor_turn_close(turn);
    return error;
}

static void run_moorage(long events)
{
    moor_client *client;
    moor_sandbox *sandbox;
    moor_session *session;
    long seen = 0;
    must(moor_client_open(MOOR_INIT(moor_client_options, .home = ".", .store = "sqlite:store.db"),
                          &client));
    must(moor_client_create_sandbox(client, MOOR_INIT(moor_sandbox_options, .provider = "local"),
                                    &sandbox));
    moor_error *error = moor_sandbox_create_session(
        sandbox, MOOR_INIT(moor_session_options, .agent_command = "'" AGENT "'"), &session);
    if (!error)
        error = follow_burst(session, events, &seen);
    moor_session_close(session);
    must(moor_sandbox_destroy(sandbox, NULL));
    must(error);
    if (seen != events)
        errx(1, "%ld of %ld events arrived", seen, events);
    moor_sandbox_close(sandbox);
    moor_client_close(client);
}

static void run_sql(sqlite3 *database, const char *sql)
{
    if (sqlite3_exec(database, sql, NULL, NULL, NULL))
        errx(1, "%s", sqlite3_errmsg(database));
}

static void parse_line(size_t size)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    if (yajl_parse(parser, (unsigned char *)outcome->line, size) || yajl_complete_parse(parser))
        errx(1, "not JSON: %s", outcome->line);
    yajl_free(parser);
}

static void run_bare_loop(long events)
{
    sqlite3 *database;
    sqlite3_stmt *insert;
    size_t size = strlen(outcome->line);
    sqlite3_open("bare.db", &database);
    run_sql(database,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE events (seq INTEGER PRIMARY KEY, message TEXT); BEGIN");
    sqlite3_prepare_v2(database, "INSERT INTO events VALUES (?, ?)", -1, &insert, NULL);

    double start = cpu_seconds();
    for (long seq = 1; seq <= events; seq++) {
        parse_line(size);
        sqlite3_bind_int64(insert, 1, seq);
        sqlite3_bind_text(insert, 2, outcome->line, (int)size, SQLITE_STATIC);
        if (sqlite3_step(insert) != SQLITE_DONE)
            errx(1, "%s", sqlite3_errmsg(database));
        sqlite3_reset(insert);
        if (seq % BATCH == 0)
            run_sql(database, "COMMIT; BEGIN");
    }
    run_sql(database, "COMMIT");
    outcome->cpu_seconds = cpu_seconds() - start;
    sqlite3_finalize(insert);
    sqlite3_close(database);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *where)
{
    (void)file, (void)type, (void)where;
    return remove(path);
}

/* Returns microseconds of CPU for each event. */
static double measure(void (*run)(long events), long events)
{
    char folder[] = P_tmpdir "/moorage-bench-XXXXXX";
    fflush(stdout);
    pid_t child = mkdtemp(folder) ? fork() : -1;
    if (child < 0 || (child == 0 && chdir(folder) < 0))
        err(1, "cannot start a measurement");
    if (child == 0) {
        struct rusage usage;
        run(events);
        getrusage(RUSAGE_SELF, &usage);
        outcome->peak_kib = usage.ru_maxrss;
        exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (status)
        errx(1, "a measurement failed");
    return outcome->cpu_seconds * 1e6 / (double)events;
}

static int by_value(const void *a, const void *b)
{
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(double values[ROUNDS])
{
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

int main(void)
{
    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        err(1, "mmap");

    double ours[ROUNDS], bare[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        ours[i] = measure(run_moorage, CPU_EVENTS);
        bare[i] = measure(run_bare_loop, CPU_EVENTS);
    }
    printf("CPU for each of %d events, as the median of %d rounds\n", CPU_EVENTS, ROUNDS);
    printf("  Moorage    %6.2f us\n", median(ours));
    printf("  bare loop  %6.2f us\n", median(bare));
    printf("  ratio      %6.2f\n", median(ours) / median(bare));

    printf("Peak memory of the host\n");
    for (long events = 10000; events <= 1000000; events *= 10) {
        measure(run_moorage, events);
        printf("  %7ld events  %5.1f MiB\n", events, (double)outcome->peak_kib / 1024);
    }
    return 0;
}
