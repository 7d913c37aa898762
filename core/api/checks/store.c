/* What the rest of Moorage relies on a store to do, as checks for the authors of drivers. */
#include "api/checks/checks.h"

enum { MANY_ENTRIES = 1000, MANY_RECORDS = 600, RACERS = 8, RACE_ROUNDS = 5 };

/* As large as versions and times are in use: too large for 32 bits, exact in a double. */
#define LARGE_NUMBER INT64_C(4503599627370497)

static const char awkward_text[] = "'\"\\%_; \t\r\n\x01 é é 世界 🚢";

/* Each check has two kinds and two logs of its own. The second names extend the first. */
typedef struct store_trial {
    mr_store *store;
    int (*check)(struct store_trial *trial);
    const char *kind, *other_kind;
    const char *log, *other_log;
    mr_arena **scope;
    mr_list *written; /* of moor_record_write, to clean up without trusting `list` */
} store_trial;

#define WRITES(...) ((const moor_record_write *const[]){__VA_ARGS__, NULL})

static moor_record_write *trial_write(store_trial *trial, const char *id, int64_t expected,
                                      int64_t version, const char *data)
{
    MR_WITHIN(trial->scope);
    moor_record_write *write = MR_NEW(moor_record_write);
    *write = (moor_record_write){sizeof *write, trial->kind, id, expected, version, data};
    if (!expected)
        mr_list_add(trial->written, write);
    return write;
}

static int commit_write(store_trial *trial, const moor_record_write *write)
{
    return mr_store_commit(trial->store, MOOR_INIT(moor_commit, .writes = WRITES(write)));
}

static int expect_conflict(int code, const char *what)
{
    MR_EXPECT(code, "%s succeeded, but must fail with `conflict`", what);
    return code == MOOR_CONFLICT ? 0 : mr_explain("%s must fail with `conflict`, not", what);
}

static int expect_record(store_trial *trial, const char *id, int64_t version, const char *data)
{
    moor_record record;
    MR_TRY(mr_store_get(trial->store, trial->kind, id, &record));
    MR_EXPECT(record.version == version, "the record \"%s\" has version %lld, not %lld", id,
              (long long)record.version, (long long)version);
    MR_EXPECT(!version || mr_equal(record.data, data), "the record \"%s\" has other data", id);
    return 0;
}

static int check_missing_record(store_trial *trial)
{
    MR_TRY(expect_record(trial, "a", 0, NULL));
    MR_TRY(expect_conflict(commit_write(trial, trial_write(trial, "a", 1, 2, "x")),
                           "changing a missing record"));
    MR_TRY(expect_conflict(commit_write(trial, trial_write(trial, "a", 1, 0, NULL)),
                           "deleting a missing record"));
    return expect_record(trial, "a", 0, NULL);
}

static int check_record_life(store_trial *trial)
{
    MR_TRY(commit_write(trial, trial_write(trial, "a", 0, LARGE_NUMBER, "first")));
    MR_TRY(expect_record(trial, "a", LARGE_NUMBER, "first"));
    MR_TRY(commit_write(trial, trial_write(trial, "a", LARGE_NUMBER, LARGE_NUMBER + 1, "second")));
    MR_TRY(expect_record(trial, "a", LARGE_NUMBER + 1, "second"));
    MR_TRY(commit_write(trial, trial_write(trial, "a", LARGE_NUMBER + 1, 0, NULL)));
    MR_TRY(expect_record(trial, "a", 0, NULL));
    MR_TRY(commit_write(trial, trial_write(trial, "a", 0, 7, "third")));
    return expect_record(trial, "a", 7, "third");
}

static int check_conflicts(store_trial *trial)
{
    MR_TRY(commit_write(trial, trial_write(trial, "a", 0, 5, "kept")));
    MR_TRY(expect_conflict(commit_write(trial, trial_write(trial, "a", 0, 9, "x")),
                           "creating a record that exists"));
    MR_TRY(expect_conflict(commit_write(trial, trial_write(trial, "a", 4, 9, "x")),
                           "a write that expects an older version"));
    MR_TRY(expect_conflict(commit_write(trial, trial_write(trial, "a", 6, 9, "x")),
                           "a write that expects a newer version"));
    MR_TRY(expect_conflict(commit_write(trial, trial_write(trial, "a", 4, 0, NULL)),
                           "a deletion that expects an older version"));
    return expect_record(trial, "a", 5, "kept");
}

static int collect_id(const moor_record *record, void *ids)
{
    MR_EXPECT(record->version == 1 && mr_equal(record->data, record->id),
              "the record \"%s\" was listed with another version or other data", record->id);
    mr_buf_printf(ids, "%s ", record->id);
    return 0;
}

static int expect_listing(store_trial *trial, const char *after, const char *const *ids)
{
    mr_buf *listed = mr_buf_new();
    MR_TRY(mr_store_each(trial->store,
                         &(mr_store_scan){trial->kind, NULL, after, collect_id, listed}));
    const char *wanted = *ids ? mr_format("%s ", mr_join(ids, " ")) : "";
    MR_EXPECT(mr_equal(listed->data, wanted), "the list is [%.300s], not [%.300s]", listed->data,
              wanted);
    return 0;
}

/* Last first, so that a store which keeps the order of arrival is found out. */
static int create_records(store_trial *trial, const char *const *ids)
{
    mr_list *writes = mr_list_new();
    for (size_t i = mr_length(ids); i--;)
        mr_list_add(writes, trial_write(trial, ids[i], 0, 1, ids[i]));
    return mr_store_commit(trial->store, MOOR_INIT(moor_commit, .writes = mr_items(writes)));
}

static int check_order(store_trial *trial)
{
    /* The last two change places in UTF-16, and most of the others in a natural language. */
    static const char *const ids[] = {"10", "9",  "B", "_", "a",  "a-b", "a/b",
                                      "a0", "ab", "b", "é", "～", "🚢",   NULL};
    MR_TRY(expect_listing(trial, NULL, ids + MR_COUNT(ids) - 1));
    MR_TRY(create_records(trial, ids));
    MR_TRY(expect_listing(trial, NULL, ids));
    MR_TRY(expect_listing(trial, "a", ids + 5));
    return expect_listing(trial, "aa", ids + 8);
}

static int check_record_pages(store_trial *trial)
{
    mr_list *ids = mr_list_new();
    for (int i = 0; i < MANY_RECORDS; i++)
        mr_list_add(ids, mr_format("%04d", i));
    MR_TRY(create_records(trial, mr_items(ids)));
    return expect_listing(trial, NULL, mr_items(ids));
}

static int check_kinds(store_trial *trial)
{
    moor_record_write *stranger = trial_write(trial, "a", 0, 2, "of another kind");
    stranger->kind = trial->other_kind;
    MR_TRY(commit_write(trial, stranger));
    MR_TRY(expect_record(trial, "a", 0, NULL));
    MR_TRY(create_records(trial, MOOR_LIST("a")));
    return expect_listing(trial, NULL, MOOR_LIST("a"));
}

/* Entries `first` to `last`. Without a `message`, each gets one of its own. */
static const moor_log_entry *const *make_entries(int64_t first, int64_t last, const char *message)
{
    mr_list *entries = mr_list_new();
    for (int64_t seq = first; seq <= last; seq++) {
        const char *text =
            message ? message : mr_format("{\"z\": 1.0, \"a\":%lld}", (long long)seq);
        const moor_log_entry entry = {.seq = seq,
                                      .time = LARGE_NUMBER - seq,
                                      .source = seq % 8,
                                      .turn = seq % 2 ? NULL : awkward_text,
                                      .message = text,
                                      .message_size = strlen(text)};
        mr_list_add(entries, mr_copy(&mr_log_entry_type, &entry));
    }
    return mr_items(entries);
}

static int append_to_log(store_trial *trial, const char *log, const moor_log_entry *const *entries)
{
    return mr_store_commit(trial->store, MOOR_INIT(moor_commit, .log = log, .entries = entries));
}

static int drop_trial_log(store_trial *trial, const char *log)
{
    return mr_store_commit(trial->store, MOOR_INIT(moor_commit, .log = log, .drop_log = true));
}

static int expect_entry(const moor_log_entry *got, const moor_log_entry *wanted)
{
    long long seq = got->seq;
    MR_EXPECT(got->time == wanted->time, "the time of entry %lld has changed", seq);
    MR_EXPECT(got->source == wanted->source, "the source of entry %lld has changed", seq);
    MR_EXPECT(mr_equal(got->turn, wanted->turn), "the turn of entry %lld has changed", seq);
    MR_EXPECT(got->message_size == wanted->message_size &&
                  memcmp(got->message, wanted->message, got->message_size) == 0,
              "the message of entry %lld has changed", seq);
    return 0;
}

/* What follows `after`, read `limit` at a time, must be `wanted`, which may be NULL for nothing. */
static int expect_log(store_trial *trial, const char *log, int64_t after, int64_t limit,
                      const moor_log_entry *const *wanted)
{
    size_t seen = 0, total = mr_length(wanted);
    for (size_t count = 1; count;) {
        MR_SCOPE;
        const moor_log_entry *const *page;
        MR_TRY(mr_store_read(trial->store, log, after + (int64_t)seen, limit, &page));
        count = mr_length(page);
        MR_EXPECT(count <= (size_t)limit, "a read of at most %d entries gave %zu", (int)limit,
                  count);
        for (size_t i = 0; i < count && seen + i < total; i++)
            MR_TRY(expect_entry(page[i], wanted[seen + i]));
        seen += count;
        MR_EXPECT(seen <= total, "the log has entries that it should not have");
    }
    MR_EXPECT(seen == total, "the log gave %zu entries, not %zu", seen, total);
    return 0;
}

static int check_log(store_trial *trial)
{
    MR_TRY(expect_log(trial, trial->log, 0, 10, NULL));
    MR_TRY(append_to_log(trial, trial->log, make_entries(1, 3, NULL)));
    MR_TRY(append_to_log(trial, trial->log, NULL));
    MR_TRY(append_to_log(trial, trial->log, make_entries(4, 12, NULL)));
    MR_TRY(expect_log(trial, trial->log, 0, 100, make_entries(1, 12, NULL)));
    MR_TRY(expect_log(trial, trial->log, 9, 1, make_entries(10, 12, NULL)));
    return expect_log(trial, trial->log, 99, 10, NULL);
}

static int check_log_pages(store_trial *trial)
{
    const moor_log_entry *const *entries = make_entries(1, MANY_ENTRIES, NULL);
    MR_TRY(append_to_log(trial, trial->log, entries));
    return expect_log(trial, trial->log, 0, 77, entries);
}

static int check_drop(store_trial *trial)
{
    const moor_log_entry *const *old = make_entries(1, 3, "old");
    const moor_log_entry *const *fresh = make_entries(1, 2, "fresh");
    MR_TRY(drop_trial_log(trial, trial->log));
    MR_TRY(append_to_log(trial, trial->log, old));
    MR_TRY(append_to_log(trial, trial->other_log, old));
    MR_TRY(drop_trial_log(trial, trial->log));
    MR_TRY(expect_log(trial, trial->log, 0, 10, NULL));
    MR_TRY(append_to_log(trial, trial->log, fresh));
    MR_TRY(expect_log(trial, trial->log, 0, 10, fresh));
    return expect_log(trial, trial->other_log, 0, 10, old);
}

static int expect_text_kept(store_trial *trial, const char *id, const char *data,
                            const char *message)
{
    const moor_log_entry *const *entries = make_entries(1, 1, message);
    MR_TRY(mr_store_commit(trial->store,
                           MOOR_INIT(moor_commit, WRITES(trial_write(trial, id, 0, 1, data)),
                                     trial->log, entries, .sync = true)));
    MR_TRY(expect_record(trial, id, 1, data));
    return expect_log(trial, trial->log, 0, 10, entries);
}

static int check_awkward_text(store_trial *trial)
{
    return expect_text_kept(trial, awkward_text, awkward_text, awkward_text);
}

static int check_large_text(store_trial *trial)
{
    mr_buf *text = mr_buf_new();
    for (int i = 0; text->size < 20 << 20; i++)
        mr_buf_printf(text, "%-1000d世界", i);
    mr_bytes data = mr_utf8_prefix(mr_buf_bytes(text), 1 << 20);
    return expect_text_kept(trial, "a", mr_memdup(data.data, data.size), text->data);
}

static int check_atomicity(store_trial *trial)
{
    const moor_log_entry *const *first = make_entries(1, 1, NULL);
    MR_TRY(create_records(trial, MOOR_LIST("changed", "deleted", "stale")));
    MR_TRY(append_to_log(trial, trial->log, first));

    moor_commit *commit = MOOR_INIT(
        moor_commit,
        WRITES(trial_write(trial, "created", 0, 1, "x"), trial_write(trial, "changed", 1, 2, "x"),
               trial_write(trial, "deleted", 1, 0, NULL), trial_write(trial, "stale", 5, 6, "x")),
        trial->log, make_entries(2, 3, NULL));
    const char *what = "a commit whose last write is stale";
    MR_TRY(expect_conflict(mr_store_commit(trial->store, commit), what));
    commit->entries = NULL;
    commit->drop_log = true;
    MR_TRY(expect_conflict(mr_store_commit(trial->store, commit), what));

    if (expect_listing(trial, NULL, MOOR_LIST("changed", "deleted", "stale")) ||
        expect_log(trial, trial->log, 0, 10, first))
        return mr_explain("after a commit that failed");
    return 0;
}

typedef struct {
    store_trial *trial;
    int64_t round;
    const char *name;
} store_racer;

static int run_racer(void *arg)
{
    const store_racer *racer = arg;
    store_trial *trial = racer->trial;
    int64_t round = racer->round;
    return mr_store_commit(trial->store,
                           MOOR_INIT(moor_commit,
                                     WRITES(trial_write(trial, "a", round - 1, round, racer->name)),
                                     trial->log, make_entries(round, round, racer->name)));
}

static int race_once(store_trial *trial, int64_t round)
{
    store_racer racers[RACERS];
    mr_task *tasks[RACERS];
    const char *winner = NULL;
    MR_SCOPE;
    for (int i = 0; i < RACERS; i++) {
        racers[i] = (store_racer){trial, round, mr_format("racer %d", i)};
        tasks[i] = mr_task_fork(run_racer, &racers[i]);
    }
    for (int i = 0; i < RACERS; i++) {
        int code = mr_task_join(tasks[i]);
        if (code || winner)
            MR_TRY(expect_conflict(code, "a commit that lost a race"));
        else
            winner = racers[i].name;
    }
    MR_EXPECT(winner, "none of the racing commits won");
    MR_TRY(expect_record(trial, "a", round, winner));
    return expect_log(trial, trial->log, round - 1, 10, make_entries(round, round, winner));
}

static int check_races(store_trial *trial)
{
    for (int round = 1; round <= RACE_ROUNDS; round++)
        MR_TRY(race_once(trial, round));
    return 0;
}

static int check_clock(store_trial *trial)
{
    const int64_t year_2020 = 1577836800000, year_3000 = 32503680000000;
    int64_t first, now;
    MR_TRY(mr_store_now(trial->store, &first));
    MR_EXPECT(first > year_2020 && first < year_3000, "%lld is not milliseconds since 1970",
              (long long)first);
    int64_t limit = mr_now() + 2000;
    do {
        MR_TRY(mr_sleep(20));
        MR_TRY(mr_store_now(trial->store, &now));
    } while (now == first && mr_now() < limit);
    MR_EXPECT(now > first, "the clock does not go forward");
    return 0;
}

static const struct {
    const char *name;
    int (*check)(store_trial *trial);
} store_checks[] = {
    {"a missing record has version 0", check_missing_record},
    {"a record is created, changed and deleted", check_record_life},
    {"a write that expects another version conflicts", check_conflicts},
    {"records are listed in the order of their ids' bytes", check_order},
    {"many records are listed page by page", check_record_pages},
    {"kinds are kept apart", check_kinds},
    {"a log gives its entries back as they were", check_log},
    {"a long log is read page by page", check_log_pages},
    {"a dropped log is gone, and no other is", check_drop},
    {"any text is kept exactly", check_awkward_text},
    {"an entry of 20 MiB is kept whole", check_large_text},
    {"a commit that conflicts changes nothing", check_atomicity},
    {"of racing commits exactly one wins", check_races},
    {"the clock tells milliseconds since 1970", check_clock},
};

/* It goes on after a failure, since a broken driver may still manage the rest. */
static int clean_trial(void *arg)
{
    store_trial *trial = arg;
    drop_trial_log(trial, trial->log);
    drop_trial_log(trial, trial->other_log);
    MR_EACH (const moor_record_write, write, mr_items(trial->written)) {
        MR_SCOPE;
        moor_record record;
        if (mr_store_get(trial->store, write->kind, write->id, &record) == 0 && record.version)
            commit_write(trial,
                         MOOR_INIT(moor_record_write, write->kind, write->id, record.version));
    }
    return 0;
}

static int run_store_trial(void *arg)
{
    store_trial *trial = arg;
    trial->kind = trial->log = mr_format("check-%s", mr_random_id());
    trial->other_kind = trial->other_log = mr_format("%s-2", trial->kind);
    trial->scope = mr_scope_here();
    trial->written = mr_list_new();
    int code = trial->check(trial);
    mr_clean_up(clean_trial, trial);
    return code;
}

int mr_client_check_store(mr_client *client, moor_check_callback each, void *payload)
{
    for (size_t i = 0; i < MR_COUNT(store_checks); i++)
        MR_TRY(mr_check_run(store_checks[i].name, run_store_trial,
                            &(store_trial){client->store, store_checks[i].check}, each, payload));
    return 0;
}
