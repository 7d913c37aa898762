/* The contenders that are written in C. ../contest.py says how one is run, and what it prints. */
#ifndef BENCH_H
#define BENCH_H

#include <moorage.h>

/* Seconds, of this process and the children that it has waited for. */
typedef struct {
    double cpu, wall;
} cost;

cost cost_so_far(void);
cost cost_since(cost start);

void report(const char *name, double value);

/* For `count` things that were done, of which each took a share of `total`. */
void report_each(cost total, long count);

/* Calls `step` that often, and reports the mean CPU time and the median wall time of a call. */
void repeat(long count, cost (*step)(void *arg), void *arg);

/*
 * A virtual machine pays dearly for memory that it has not used lately, so whoever copied a file
 * just after another was deleted would win. This uses and frees as much as ../source takes.
 */
void warm_memory(void);

/* A number from /proc/self/status. */
long own_status(const char *name);

void must(const moor_error *error);

/* Each measures work of some size. The floors use no Moorage. */
void floor_events(long count, char **args);
void floor_copy(long count, char **url);
void floor_spawn(long count, char **argv);
void bench_events(long count, char **store);
void bench_tools(long count, char **store);
void bench_start(long count, char **args);
void bench_attach(long events, char **args);
void bench_upload(long count, char **args);
void bench_download(long count, char **args);
void bench_reap(long count, char **args);
void bench_sessions(long count, char **args);

/* calls.c. The small calls, of which the work of that name is one. False if there is none. */
bool bench_call(const char *name, long count);
cost exec_true(void *sandbox);
cost take_turn(void *session);

/* host.c. The sandbox is $SANDBOX, or else a new one that is destroyed when the program exits. */
moor_client *open_client(const char *store);
moor_sandbox *open_sandbox(moor_client *client);
moor_session *open_session(moor_sandbox *sandbox);

#endif
