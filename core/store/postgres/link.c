#include "store/postgres/link.h"

#include <limits.h>

#include "io/fd.h"
#include "io/pool.h"
#include "io/retry.h"

enum {
    CONNECT_MS = 10000,
    CONNECT_ONE_OF_SEVERAL_MS = 4000,
    SILENCE_MS = 15000,
    CANCEL_GRACE_MS = 250,
    FIRST_PAUSE_MS = 10,
    LONGEST_PAUSE_MS = 1000,
};

/* By the start of a SQLSTATE. Any other is MOOR_STORE. */
static const struct {
    const char *state;
    int code;
} state_codes[] = {
    {"08", MOOR_UNAVAILABLE},                                 /* the connection */
    {"22", MOOR_INVALID},                                     /* text that is not UTF-8 */
    {"25006", MOOR_UNAVAILABLE},                              /* a standby, as during a failover */
    {"28", MOOR_DENIED},         {"3D", MOOR_NOT_FOUND},      /* the database */
    {"40", MOOR_UNAVAILABLE},                                 /* a deadlock */
    {"42501", MOOR_DENIED},      {"53300", MOOR_UNAVAILABLE}, /* too many connections */
    {"54", MOOR_LIMIT},          {"55P03", MOOR_UNAVAILABLE}, /* a lock that was not had in time */
    {"57", MOOR_UNAVAILABLE}, /* a server that is stopping or starting */
};

static int code_of_state(const char *state)
{
    for (size_t i = 0; i < MR_COUNT(state_codes); i++)
        if (mr_after(state, state_codes[i].state))
            return state_codes[i].code;
    return MOOR_STORE;
}

static int fail_in_store(int code, const char *message)
{
    return mr_fail(code, "the PostgreSQL store: %.*s", (int)strcspn(message, "\n"), message);
}

void mr_pg_close(mr_pg_link *link)
{
    if (link->conn)
        link->server->pq.finish(link->conn);
    *link = (mr_pg_link){link->server};
}

static void close_if_busy(void *link)
{
    if (((mr_pg_link *)link)->busy)
        mr_pg_close(link);
}

static int fail_as_lost(mr_pg_link *link)
{
    fail_in_store(MOOR_UNAVAILABLE, link->server->pq.errorMessage(link->conn));
    mr_pg_close(link);
    return MOOR_UNAVAILABLE;
}

/* libpq may take only part of a TLS record, and then the socket says nothing of the rest. */
static bool has_decrypted_input(const mr_pg_link *link)
{
    const mr_libpq *pq = &link->server->pq;
    const void *tls = pq->ssl_pending ? pq->sslStruct(link->conn, "OpenSSL") : NULL;
    return tls && pq->ssl_pending(tls) > 0;
}

static int await_socket(const mr_pg_link *link, short events, int64_t until)
{
    struct pollfd socket = {.fd = link->server->pq.socket(link->conn), .events = events};
    do
        MR_TRY(mr_poll(&socket, 1, until));
    while (!socket.revents && mr_now() < until);
    return socket.revents ? 0 : fail_in_store(MOOR_UNAVAILABLE, "the server does not answer");
}

static void ignore_notice(void *arg, const char *message)
{
    (void)arg, (void)message;
}

typedef struct {
    mr_pg_link *link;
    const mr_pg_address *address;
    int progress;
} connect_attempt;

/* For the pool, since any step may look up a name or read a file. */
static int advance_connection(void *arg)
{
    connect_attempt *attempt = arg;
    mr_pg_link *link = attempt->link;
    const mr_libpq *pq = &link->server->pq;
    if (link->conn) {
        attempt->progress = pq->connectPoll(link->conn);
        return 0;
    }
    /* The URL overrides what comes before it, and what follows overrides the URL. */
    const char *const *names = MOOR_LIST("fallback_application_name", "target_session_attrs",
                                         "dbname", "client_encoding", "host", "port");
    const char *const *values = MOOR_LIST("moorage", "read-write", link->server->url, "UTF8",
                                          attempt->address->host, attempt->address->port);
    link->conn = pq->connectStartParams(names, values, true);
    if (!link->conn)
        mr_out_of_memory();
    pq->setNoticeProcessor(link->conn, ignore_notice, NULL);
    pq->setErrorVerbosity(link->conn, PG_ERRORS_VERBOSE);
    attempt->progress =
        pq->status(link->conn) == PG_CONNECTION_BAD ? PG_POLLING_FAILED : PG_POLLING_WRITING;
    return 0;
}

/* libpq gives a refusal's SQLSTATE only within its verbose message: "FATAL:  28P01: ...". */
static int fail_to_connect(const mr_pg_link *link)
{
    const mr_libpq *pq = &link->server->pq;
    const char *message = pq->errorMessage(link->conn), *state = strstr(message, ":  ");
    if (pq->connectionNeedsPassword(link->conn))
        return fail_in_store(MOOR_DENIED, "the server wants a password: set $PGPASSWORD");
    return fail_in_store(state ? code_of_state(state + 3) : MOOR_UNAVAILABLE, message);
}

static int connect_to(mr_pg_link *link, const mr_pg_address *address)
{
    MR_SCOPE;
    connect_attempt attempt = {link, address};
    int64_t limit = mr_now() + (address->host ? CONNECT_ONE_OF_SEVERAL_MS : CONNECT_MS);
    link->busy = true;
    mr_defer(close_if_busy, link);
    for (;;) {
        MR_TRY(mr_offload(advance_connection, &attempt));
        if (attempt.progress == PG_POLLING_OK)
            break;
        if (attempt.progress == PG_POLLING_FAILED)
            return fail_to_connect(link);
        MR_TRY(
            await_socket(link, attempt.progress == PG_POLLING_READING ? POLLIN : POLLOUT, limit));
    }
    link->busy = false;
    return link->server->pq.setnonblocking(link->conn, true) ? fail_as_lost(link) : 0;
}

/* A pooler makes up the process id that it gives at the start. */
static int look_for_pooler(mr_pg_link *link)
{
    MR_SCOPE;
    mr_pg_rows rows = {0};
    const char *told = mr_format("%d", link->server->pq.backendPID(link->conn));
    int code = mr_pg_script(link, "SELECT pg_backend_pid()", &rows);
    if (code)
        mr_pg_close(link);
    else
        link->pooled = !mr_equal(mr_pg_text_at(&rows, 0, 0).data, told);
    return code;
}

int mr_pg_connect(mr_pg_link *link)
{
    mr_pg_server *server = link->server;
    for (size_t first = server->latest, tried = 0;;) {
        size_t at = (first + tried++) % server->address_count;
        int code = connect_to(link, &server->addresses[at]);
        if (!code) {
            server->latest = at;
            return look_for_pooler(link);
        }
        if (code != MOOR_UNAVAILABLE || tried == server->address_count)
            return code;
    }
}

/* Sends what is left of the query, until the next result can be had without waiting. */
static int await_result(mr_pg_link *link)
{
    const mr_libpq *pq = &link->server->pq;
    for (;;) {
        int unsent = pq->flush(link->conn);
        if (unsent < 0)
            return fail_as_lost(link);
        if (!pq->isBusy(link->conn))
            return 0;
        if (!has_decrypted_input(link))
            MR_TRY(await_socket(link, unsent ? POLLIN | POLLOUT : POLLIN, mr_now() + SILENCE_MS));
        if (!pq->consumeInput(link->conn))
            return fail_as_lost(link);
    }
}

typedef struct {
    mr_pg_link *link;
    pg_result *last;
} query_answer;

static void clear_answer(void *arg)
{
    const query_answer *answer = arg;
    answer->link->server->pq.clear(answer->last);
}

static int collect_answer(query_answer *answer)
{
    mr_pg_link *link = answer->link;
    while (link->busy) {
        MR_TRY(await_result(link));
        pg_result *result = link->server->pq.getResult(link->conn);
        link->busy = result;
        if (result) {
            clear_answer(answer);
            answer->last = result;
        }
    }
    return 0;
}

static int collect_briefly(void *answer)
{
    mr_deadline(mr_now() + CANCEL_GRACE_MS);
    return collect_answer(answer);
}

static int check_answer(const query_answer *answer)
{
    const mr_libpq *pq = &answer->link->server->pq;
    int status = pq->resultStatus(answer->last);
    if (status == PG_COMMAND_OK || status == PG_TUPLES_OK)
        return 0;
    const char *state = pq->resultErrorField(answer->last, PG_FIELD_SQLSTATE);
    const char *message = pq->resultErrorField(answer->last, PG_FIELD_MESSAGE);
    if (!state || !message)
        return fail_as_lost(answer->link);
    return fail_in_store(code_of_state(state), message);
}

/* It comes before the sending, so that running out of memory cannot leave an answer owed. */
static query_answer *expect_answer(mr_pg_link *link)
{
    query_answer *answer = MR_NEW(query_answer);
    answer->link = link;
    mr_defer(clear_answer, answer);
    return answer;
}

static int await_answer(query_answer *answer, bool sent, mr_pg_rows *rows)
{
    mr_pg_link *link = answer->link;
    const mr_libpq *pq = &link->server->pq;
    if (!sent)
        return fail_as_lost(link);
    link->busy = true;
    int code = collect_answer(answer);
    /* A moment's wait saves the connection, and lets a commit land before its caller cleans up. */
    if (code && code != MOOR_UNAVAILABLE)
        mr_clean_up(collect_briefly, answer);
    close_if_busy(link);
    MR_TRY(code);
    MR_TRY(check_answer(answer));
    *rows = (mr_pg_rows){pq, answer->last, pq->ntuples(answer->last)};
    return 0;
}

int mr_pg_script(mr_pg_link *link, const char *sql, mr_pg_rows *rows)
{
    query_answer *answer = expect_answer(link);
    return await_answer(answer, link->server->pq.sendQuery(link->conn, sql), rows);
}

static const char *with_schema(const mr_pg_link *link, const char *sql)
{
    return mr_join(mr_items(mr_split(mr_text(sql), '@')),
                   mr_format("\"%s\"", link->server->schema));
}

static int prepare_once(mr_pg_link *link, const char *sql, const char **name)
{
    int number = 0;
    while (number < MR_PG_MOST_STATEMENTS - 1 && link->prepared[number] &&
           link->prepared[number] != sql)
        number++;
    *name = mr_format("moorage%d", number);
    if (link->prepared[number] == sql)
        return 0;
    const char *text = with_schema(link, sql);
    query_answer *answer = expect_answer(link);
    int code = await_answer(answer, link->server->pq.sendPrepare(link->conn, *name, text, 0, NULL),
                            &(mr_pg_rows){0});
    if (code)
        mr_pg_close(link); /* a cancelled call may have prepared it all the same */
    else
        link->prepared[number] = sql;
    return code;
}

int mr_pg_run(mr_pg_link *link, const mr_pg_query *query, mr_pg_rows *rows)
{
    const char *name, *values[MR_PG_MOST_PARAMETERS];
    int sizes[MR_PG_MOST_PARAMETERS], formats[MR_PG_MOST_PARAMETERS];
    size_t total = 0;
    for (int i = 0; i < query->count; i++) {
        values[i] = query->parameters[i].data;
        sizes[i] = (int)query->parameters[i].size;
        formats[i] = PG_BINARY;
        total += query->parameters[i].size;
    }
    if (total > INT_MAX / 4)
        return fail_in_store(MOOR_LIMIT, "a commit may hold at most 512 MiB");
    if (link->pooled) {
        const char *sql = with_schema(link, query->pooled_sql ? query->pooled_sql : query->sql);
        query_answer *answer = expect_answer(link);
        bool sent = link->server->pq.sendQueryParams(link->conn, sql, query->count, NULL, values,
                                                     sizes, formats, PG_BINARY);
        return await_answer(answer, sent, rows);
    }
    MR_TRY(prepare_once(link, query->sql, &name));
    query_answer *answer = expect_answer(link);
    bool sent = link->server->pq.sendQueryPrepared(link->conn, name, query->count, values, sizes,
                                                   formats, PG_BINARY);
    return await_answer(answer, sent, rows);
}

int mr_pg_receive(mr_pg_link *link, int64_t until)
{
    const mr_libpq *pq = &link->server->pq;
    if (!has_decrypted_input(link))
        MR_TRY(mr_poll(&(struct pollfd){.fd = pq->socket(link->conn), .events = POLLIN}, 1, until));
    return pq->consumeInput(link->conn) ? 0 : fail_as_lost(link);
}

int mr_pg_back_off(int *failures)
{
    return mr_sleep(mr_backoff(++*failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
}
