#include "io/curl.h"

#include <poll.h>
#include <stdlib.h>

typedef struct {
    mr_action action;
    mr_watch watch;
} curl_socket_watch;

static _Thread_local struct {
    CURLM *multi;
    mr_timer timer;
} transfers;

static void let_curl_work(curl_socket_t socket)
{
    int count;
    curl_multi_socket_action(transfers.multi, socket, 0, &count);
    for (CURLMsg *news; (news = curl_multi_info_read(transfers.multi, &count));) {
        mr_transfer *transfer;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
        transfer->outcome = news->data.result;
        transfer->ended = true;
        mr_signal_raise(&transfer->progress);
    }
}

static void curl_socket_ready(mr_action *action)
{
    let_curl_work(MR_OWNER(action, curl_socket_watch, action)->watch.fd);
}

static void curl_timer_due(mr_action *action)
{
    (void)action;
    let_curl_work(CURL_SOCKET_TIMEOUT);
}

static int set_curl_watch(CURL *easy, curl_socket_t socket, int what, void *unused, void *assigned)
{
    (void)easy, (void)unused;
    curl_socket_watch *old = assigned;
    if (old) {
        mr_watch_stop(&old->watch);
        mr_unlink(&old->action.link);
        free(old);
        curl_multi_assign(transfers.multi, socket, NULL);
    }
    if (what == CURL_POLL_REMOVE)
        return 0;

    curl_socket_watch *added = calloc(1, sizeof *added);
    if (!added)
        return -1;
    int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    added->action.run = curl_socket_ready;
    added->watch = (mr_watch){&added->action, socket, (short)events, NULL};
    if (!mr_watch_start(&added->watch)) {
        free(added);
        return -1;
    }
    curl_multi_assign(transfers.multi, socket, added);
    return 0;
}

static int set_curl_timer(CURLM *multi, long milliseconds, void *unused)
{
    (void)multi, (void)unused;
    mr_unlink(&transfers.timer.action.link);
    if (milliseconds >= 0)
        mr_timer_start(&transfers.timer, mr_now() + milliseconds);
    return 0;
}

static void init_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static void start_multi(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_curl);
    transfers.multi = curl_multi_init();
    if (!transfers.multi)
        mr_out_of_memory();
    transfers.timer.action.run = curl_timer_due;
    curl_multi_setopt(transfers.multi, CURLMOPT_SOCKETFUNCTION, set_curl_watch);
    curl_multi_setopt(transfers.multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
}

static void free_transfer(void *resource)
{
    mr_transfer *transfer = resource;
    if (transfer->started)
        curl_multi_remove_handle(transfers.multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
}

mr_transfer *mr_transfer_new(void)
{
    if (!transfers.multi)
        start_multi();
    mr_transfer *transfer = MR_NEW(mr_transfer);
    mr_defer(free_transfer, transfer);
    transfer->easy = curl_easy_init();
    if (!transfer->easy)
        mr_out_of_memory();
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->reason);
    curl_easy_setopt(transfer->easy, CURLOPT_NOSIGNAL, 1L);
    return transfer;
}

int mr_transfer_start(mr_transfer *transfer)
{
    CURLMcode code = curl_multi_add_handle(transfers.multi, transfer->easy);
    transfer->started = code == CURLM_OK;
    return transfer->started ? 0 : mr_fail(MOOR_IO, "libcurl: %s", curl_multi_strerror(code));
}

void mr_curl_end(void)
{
    if (transfers.multi)
        curl_multi_cleanup(transfers.multi);
}
