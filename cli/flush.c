#include "flush.h"

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"
#include "terminal.h"

enum { DELAY_MICROSECONDS = 1000 };

static atomic_bool is_due;
static sem_t became_due;

static void *flush_when_due(void *unused)
{
    for (;;) {
        if (sem_wait(&became_due))
            continue;
        usleep(DELAY_MICROSECONDS);
        flockfile(stdout);
        flush_output();
        is_due = false;
        funlockfile(stdout);
    }
    return unused;
}

static bool has_flusher(void)
{
    static bool is_started;
    pthread_t flusher;
    if (!is_started && !sem_init(&became_due, 0, 0))
        is_started = !pthread_create(&flusher, NULL, flush_when_due, NULL);
    return is_started;
}

void print_json_soon(char *json)
{
    flockfile(stdout);
    /* A write ends with a line and fits a pipe at once, so a kill leaves no half of a short line.
     */
    size_t size = strlen(checked(json)) + 1;
    if (__fpending(stdout) + size > PIPE_BUF)
        flush_output();
    print_json_part(json);
    putchar('\n');
    if (size > PIPE_BUF || !has_flusher())
        flush_output();
    else if (!atomic_exchange(&is_due, true))
        sem_post(&became_due);
    funlockfile(stdout);
    moor_string_free(json);
}

bool is_flush_due(void)
{
    return is_due;
}
