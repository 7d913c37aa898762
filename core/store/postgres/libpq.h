/* The part of libpq's ABI that the store uses, declared here so that building needs no libpq. */
#ifndef MR_STORE_POSTGRES_LIBPQ_H
#define MR_STORE_POSTGRES_LIBPQ_H

typedef struct pg_conn pg_conn;
typedef struct pg_result pg_result;

/* The start of a PGnotify. */
typedef struct {
    char *channel;
    int pid;
    char *payload;
} pg_notification;

/* A PQconninfoOption. */
typedef struct {
    char *keyword, *variable, *built_in, *value, *label, *display;
    int display_size;
} pg_option;

enum { PG_CONNECTION_BAD = 1 };
enum { PG_POLLING_FAILED, PG_POLLING_READING, PG_POLLING_WRITING, PG_POLLING_OK };
enum { PG_COMMAND_OK = 1, PG_TUPLES_OK };
enum { PG_ERRORS_VERBOSE = 2 };
enum { PG_FIELD_SQLSTATE = 'C', PG_FIELD_MESSAGE = 'M' };
enum { PG_BINARY = 1 };

/* Each is libpq's function of that name, after "PQ". */
#define MR_LIBPQ_FUNCTIONS(F)                                                                      \
    F(pg_option *, conninfoParse, (const char *, char **))                                         \
    F(void, conninfoFree, (void *))                                                                \
    F(pg_conn *, connectStartParams, (const char *const *, const char *const *, int))              \
    F(int, connectPoll, (pg_conn *))                                                               \
    F(int, connectionNeedsPassword, (const pg_conn *))                                             \
    F(int, status, (const pg_conn *))                                                              \
    F(int, backendPID, (const pg_conn *))                                                          \
    F(void *, sslStruct, (pg_conn *, const char *))                                                \
    F(int, socket, (const pg_conn *))                                                              \
    F(char *, errorMessage, (const pg_conn *))                                                     \
    F(int, setErrorVerbosity, (pg_conn *, int))                                                    \
    F(void *, setNoticeProcessor, (pg_conn *, void (*)(void *, const char *), void *))             \
    F(int, setnonblocking, (pg_conn *, int))                                                       \
    F(void, finish, (pg_conn *))                                                                   \
    F(int, sendQuery, (pg_conn *, const char *))                                                   \
    F(int, sendQueryParams,                                                                        \
      (pg_conn *, const char *, int, const unsigned *, const char *const *, const int *,           \
       const int *, int))                                                                          \
    F(int, sendPrepare, (pg_conn *, const char *, const char *, int, const unsigned *))            \
    F(int, sendQueryPrepared,                                                                      \
      (pg_conn *, const char *, int, const char *const *, const int *, const int *, int))          \
    F(int, flush, (pg_conn *))                                                                     \
    F(int, consumeInput, (pg_conn *))                                                              \
    F(int, isBusy, (pg_conn *))                                                                    \
    F(pg_result *, getResult, (pg_conn *))                                                         \
    F(pg_notification *, notifies, (pg_conn *))                                                    \
    F(int, resultStatus, (const pg_result *))                                                      \
    F(char *, resultErrorField, (const pg_result *, int))                                          \
    F(int, ntuples, (const pg_result *))                                                           \
    F(char *, getvalue, (const pg_result *, int, int))                                             \
    F(int, getlength, (const pg_result *, int, int))                                               \
    F(int, getisnull, (const pg_result *, int, int))                                               \
    F(void, clear, (pg_result *))                                                                  \
    F(void, freemem, (void *))

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it makes a declaration */
#define MR_LIBPQ_MEMBER(result, name, parameters) result(*name) parameters;
    MR_LIBPQ_FUNCTIONS(MR_LIBPQ_MEMBER)
    int (*ssl_pending)(const void *); /* of the OpenSSL that it uses, if any */
} mr_libpq;

/* Fills in an mr_libpq. It blocks. The library stays loaded for the life of the process. */
int mr_libpq_load(void *functions);

#endif
