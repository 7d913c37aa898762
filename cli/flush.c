#include "flush.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "terminal.h"

enum { DELAY_MICROSECONDS = 1000, LARGEST_WRITE = 64 * 1024 };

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

void buffer_output(void)
{
    static char buffer[LARGEST_WRITE];
    if (fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0)
        setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
}

/* How much can be written without a wait. Each write to an empty pipe has to wake its reader. */
static size_t room_for_write(void)
{
    int unread, capacity;
    if (ioctl(STDOUT_FILENO, FIONREAD, &unread) < 0 || unread ||
        (capacity = fcntl(STDOUT_FILENO, F_GETPIPE_SZ)) < 0)
        return PIPE_BUF;
    return capacity < LARGEST_WRITE ? (size_t)capacity : LARGEST_WRITE;
}

/* A write ends with a line and fits a pipe at once, so a kill leaves no half of a short line. */
static void make_room(size_t size)
{
    static size_t room;
    size_t pending = __fpending(stdout);
    if (!pending)
        room = PIPE_BUF;
    if (pending + size > room && room == PIPE_BUF)
        room = room_for_write();
    if (pending + size > room) {
        flush_output();
        room = PIPE_BUF;
    }
}

void print_json_soon(const char *const *parts)
{
    flockfile(stdout);
    size_t size = 1;
    for (const char *const *part = parts; *part; part++)
        size += strlen(*part);
    make_room(size);
    while (*parts)
        print_json_part(*parts++);
    putchar('\n');
    if (size > PIPE_BUF || !has_flusher())
        flush_output();
    else if (!atomic_exchange(&is_due, true))
        sem_post(&became_due);
    funlockfile(stdout);
}

bool is_flush_due(void)
{
    return is_due;
}
