#include "io/notify.h"

#include <poll.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/text.h"

enum { NOTIFY_BUCKETS = 256 };

typedef struct {
    mr_link link;
    int number; /* inotify's; watches of one file share it */
    mr_signal *signal;
} file_watch;

/* Users get few inotify instances, and closing one takes milliseconds, so the loop keeps its one.
 */
static _Thread_local struct {
    mr_action action;
    mr_watch watch;
    mr_chain buckets[NOTIFY_BUCKETS];
} notifier;

/* Returns whether any watch has this number. A negative one, for lost events, matches them all. */
static bool raise_watches(int number)
{
    bool found = false;
    for (int i = 0; i < NOTIFY_BUCKETS; i++) {
        if (number >= 0 && i != number % NOTIFY_BUCKETS)
            continue;
        for (mr_link *link = notifier.buckets[i].first; link; link = link->next) {
            file_watch *watch = MR_OWNER(link, file_watch, link);
            if (number < 0 || watch->number == number) {
                mr_signal_raise(watch->signal);
                found = true;
            }
        }
    }
    return found;
}

static void read_notices(mr_action *action)
{
    (void)action;
    alignas(struct inotify_event) char notices[4096];
    ssize_t size = read(notifier.watch.fd, notices, sizeof notices);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *notice = (const void *)(notices + at);
        raise_watches(notice->wd);
        at += (ssize_t)(sizeof *notice + notice->len);
    }
}

static bool start_notifier(void)
{
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    notifier.action.run = read_notices;
    notifier.watch = (mr_watch){&notifier.action, fd, POLLIN, NULL};
    if (fd >= 0 && mr_watch_start(&notifier.watch))
        return true;
    mr_close(&fd);
    notifier.watch.action = NULL;
    return false;
}

static void stop_file_watch(void *resource)
{
    file_watch *watch = resource;
    if (!watch->link.chain)
        return;
    mr_unlink(&watch->link);
    if (!raise_watches(watch->number))
        inotify_rm_watch(notifier.watch.fd, watch->number);
}

bool mr_notify(int fd, mr_signal *signal)
{
    if (!notifier.watch.action && !start_notifier())
        return false;
    file_watch *watch = MR_NEW(file_watch);
    mr_defer(stop_file_watch, watch);
    const char *path = mr_format("/proc/self/fd/%d", fd);
    watch->signal = signal;
    watch->number = inotify_add_watch(notifier.watch.fd, path, IN_MODIFY | IN_ATTRIB);
    if (watch->number >= 0)
        mr_chain_append(&notifier.buckets[watch->number % NOTIFY_BUCKETS], &watch->link);
    return watch->number >= 0;
}

void mr_notify_end(void)
{
    if (notifier.watch.action)
        close(notifier.watch.fd);
}
