#include "io/loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "io/curl.h"
#include "io/notify.h"
#include "io/pool.h"
#include "io/task.h"

enum { EVENTS_AT_ONCE = 64, ACTIONS_AT_ONCE = 256 };

struct mr_loop {
    pthread_t thread;
    int epoll;
    mr_chain ready;
    mr_chain timers;    /* soonest first */
    mr_watch **watches; /* by descriptor */
    size_t watch_slots;

    int doorbell;
    pthread_mutex_t mutex; /* guards the rest */
    mr_chain posted;
    bool stopping, stopped;
};

static _Thread_local mr_loop *current_loop;

mr_loop *mr_loop_current(void)
{
    return current_loop;
}

void mr_loop_soon(mr_action *action)
{
    if (!action->link.chain)
        mr_chain_append(&current_loop->ready, &action->link);
}

bool mr_loop_post(mr_loop *loop, mr_action *action)
{
    pthread_mutex_lock(&loop->mutex);
    bool accepted = !loop->stopped;
    bool first = accepted && !loop->posted.first;
    if (accepted)
        mr_chain_append(&loop->posted, &action->link);
    pthread_mutex_unlock(&loop->mutex);
    if (first)
        eventfd_write(loop->doorbell, 1);
    return accepted;
}

static mr_timer *timer_at(mr_link *link)
{
    return MR_OWNER(link, mr_timer, action.link);
}

/* A new timer is nearly always among the soonest or the latest, so look from both ends. */
void mr_timer_start(mr_timer *timer, int64_t due)
{
    mr_chain *timers = &current_loop->timers;
    mr_unlink(&timer->action.link);
    timer->due = due;

    mr_link *early = timers->first, *late = timers->last;
    while (late && timer_at(late)->due > due) {
        if (timer_at(early)->due > due) {
            late = early->previous;
            break;
        }
        early = early->next;
        late = late->previous;
    }
    mr_chain_insert(timers, late, &timer->action.link);
}

static bool update_epoll(mr_loop *loop, int fd, int operation)
{
    struct epoll_event event = {.data.fd = fd};
    for (mr_watch *watch = loop->watches[fd]; watch; watch = watch->next)
        event.events |= (uint32_t)watch->events;
    return epoll_ctl(loop->epoll, operation, fd, &event) == 0;
}

static bool make_watch_slot(mr_loop *loop, size_t fd)
{
    if (fd < loop->watch_slots)
        return true;
    size_t slots = fd * 2 + 16;
    mr_watch **grown = (mr_watch **)realloc((void *)loop->watches, slots * sizeof(void *));
    if (!grown)
        return false;
    while (loop->watch_slots < slots)
        grown[loop->watch_slots++] = NULL;
    loop->watches = grown;
    return true;
}

bool mr_watch_start(mr_watch *watch)
{
    mr_loop *loop = current_loop;
    if (!make_watch_slot(loop, (size_t)watch->fd))
        return false;
    watch->next = loop->watches[watch->fd];
    loop->watches[watch->fd] = watch;
    if (update_epoll(loop, watch->fd, watch->next ? EPOLL_CTL_MOD : EPOLL_CTL_ADD))
        return true;
    loop->watches[watch->fd] = watch->next;
    return false;
}

void mr_watch_stop(mr_watch *watch)
{
    mr_loop *loop = current_loop;
    mr_watch **link = &loop->watches[watch->fd];
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    update_epoll(loop, watch->fd, loop->watches[watch->fd] ? EPOLL_CTL_MOD : EPOLL_CTL_DEL);
}

/* Returns whether the loop has been asked to stop. */
static bool take_posted(mr_loop *loop)
{
    eventfd_t rings;
    eventfd_read(loop->doorbell, &rings);
    pthread_mutex_lock(&loop->mutex);
    for (mr_link *link; (link = mr_chain_take(&loop->posted));)
        mr_chain_append(&loop->ready, link);
    bool stopping = loop->stopping;
    pthread_mutex_unlock(&loop->mutex);
    return stopping;
}

static int wait_time(const mr_loop *loop)
{
    if (loop->ready.first)
        return 0;
    if (!loop->timers.first)
        return -1;
    int64_t left = timer_at(loop->timers.first)->due - mr_now();
    return (int)MR_MAX(0, MR_MIN(left, INT32_MAX));
}

static void gather(mr_loop *loop, bool *stopping)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, wait_time(loop));
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == loop->doorbell) {
            *stopping = take_posted(loop);
            continue;
        }
        for (mr_watch *watch = loop->watches[events[i].data.fd]; watch; watch = watch->next)
            if (events[i].events & (uint32_t)(watch->events | POLLERR | POLLHUP))
                mr_loop_soon(watch->action);
    }
    int64_t now = mr_now();
    while (loop->timers.first && timer_at(loop->timers.first)->due <= now)
        mr_chain_append(&loop->ready, mr_chain_take(&loop->timers));
}

static void run_ready(mr_loop *loop)
{
    for (int i = 0; i < ACTIONS_AT_ONCE && loop->ready.first; i++) {
        mr_action *action = MR_OWNER(mr_chain_take(&loop->ready), mr_action, link);
        action->run(action);
    }
}

static bool try_to_stop(mr_loop *loop)
{
    if (mr_tasks_cancel_all() || loop->ready.first)
        return false;
    pthread_mutex_lock(&loop->mutex);
    bool stopped = loop->stopped = !loop->posted.first;
    pthread_mutex_unlock(&loop->mutex);
    return stopped;
}

static void *run_loop(void *arg)
{
    mr_loop *loop = current_loop = arg;
    mr_tasks_begin();
    for (bool stopping = false; !stopping || !try_to_stop(loop);) {
        gather(loop, &stopping);
        run_ready(loop);
    }
    mr_curl_end();
    mr_notify_end();
    mr_pool_end();
    mr_tasks_end();
    return NULL;
}

int mr_thread_start(pthread_t *thread, void *(*run)(void *), void *arg)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = problem;
    return problem ? mr_fail_errno("cannot start a thread") : 0;
}

static int open_loop(mr_loop *loop)
{
    pthread_mutex_init(&loop->mutex, NULL);
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event ring = {.events = EPOLLIN, .data.fd = loop->doorbell};
    if (loop->epoll < 0 || loop->doorbell < 0 ||
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->doorbell, &ring) < 0)
        return mr_fail_errno("cannot make an event loop");
    return mr_thread_start(&loop->thread, run_loop, loop);
}

int mr_loop_start(mr_loop **out)
{
    mr_loop *loop = calloc(1, sizeof *loop);
    if (!loop)
        mr_out_of_memory();
    int code = open_loop(loop);
    if (code)
        mr_loop_free(loop);
    else
        *out = loop;
    return code;
}

void mr_loop_stop(mr_loop *loop)
{
    pthread_mutex_lock(&loop->mutex);
    loop->stopping = true;
    pthread_mutex_unlock(&loop->mutex);
    eventfd_write(loop->doorbell, 1);
    pthread_join(loop->thread, NULL);
    mr_close(&loop->epoll);
}

void mr_loop_free(mr_loop *loop)
{
    mr_close(&loop->epoll);
    mr_close(&loop->doorbell);
    pthread_mutex_destroy(&loop->mutex);
    free((void *)loop->watches);
    free(loop);
}
