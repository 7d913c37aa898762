/*
 * The event loop: one thread for each client, on which all of the core runs. Most code uses it
 * through io/task.h. Apart from starting, stopping and posting, it is for its own thread alone.
 */
#ifndef MR_IO_LOOP_H
#define MR_IO_LOOP_H

#include <pthread.h>

#include "base/chain.h"
#include "base/clock.h"
#include "base/memory.h"

typedef struct mr_loop mr_loop;

/* Something for the loop to do. It runs outside any task, so it neither waits nor allocates. */
typedef struct mr_action {
    mr_link link;
    void (*run)(struct mr_action *action);
} mr_action;

typedef struct {
    mr_action action;
    int64_t due;
} mr_timer;

/* Its action is run whenever the descriptor is ready. Several may watch the same one. */
typedef struct mr_watch {
    mr_action *action;
    int fd;
    short events; /* POLLIN, POLLOUT */
    struct mr_watch *next;
} mr_watch;

int mr_loop_start(mr_loop **out);

/* Cancels every task, waits for them to end, and joins the threads. Later posts are refused. */
void mr_loop_stop(mr_loop *loop);
void mr_loop_free(mr_loop *loop);

/* From any thread. Actions run in the order of posting. False once the loop has stopped. */
bool mr_loop_post(mr_loop *loop, mr_action *action);

mr_loop *mr_loop_current(void);

/* Runs the action once the current task waits, unless it is already due to run. */
void mr_loop_soon(mr_action *action);

/* mr_unlink() on its action's link stops it. */
void mr_timer_start(mr_timer *timer, int64_t due);

/* False, with errno set, if the descriptor cannot be watched. Stop before you close it. */
bool mr_watch_start(mr_watch *watch);
void mr_watch_stop(mr_watch *watch);

/* Starts a thread with every signal blocked, so that none of the host's lands on it. */
int mr_thread_start(pthread_t *thread, void *(*run)(void *), void *arg);

#endif
