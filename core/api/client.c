#include "api/client.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/message.h"
#include "api/object.h"
#include "io/pool.h"
#include "session/session.h"
#include "store/sqlite/connection.h"

const char *moor_version(void)
{
    return MOOR_VERSION;
}

moor_client *mr_client_retain(moor_client *client)
{
    atomic_fetch_add(&client->references, 1);
    return client;
}

void mr_client_release(moor_client *client)
{
    if (atomic_fetch_sub(&client->references, 1) != 1)
        return;
    if (client->loop)
        mr_loop_free(client->loop);
    mr_arena_free(client->plugins);
    mr_close(&client->fd);
    pthread_mutex_destroy(&client->mutex);
    free(client);
}

int mr_client_check(const moor_client *client)
{
    if (!client)
        return mr_fail(MOOR_INVALID, "the handle is NULL");
    if (client->pid != getpid())
        return mr_fail(MOOR_CLOSED, "the client was inherited across fork(); open a new one");
    return 0;
}

void mr_client_update_fd(moor_client *client)
{
    bool wanted = client->messages.first || client->chores.first;
    eventfd_t count;
    if (wanted && !client->fd_is_set)
        eventfd_write(client->fd, 1);
    if (!wanted && client->fd_is_set)
        eventfd_read(client->fd, &count);
    client->fd_is_set = wanted;
}

static void release_client(void *client)
{
    mr_client_release(client);
}

static int make_client(void *out)
{
    if (sodium_init() < 0)
        return mr_fail(MOOR_UNAVAILABLE, "libsodium cannot start");
    moor_client *client = calloc(1, sizeof *client);
    if (!client)
        mr_out_of_memory();
    client->references = 1;
    client->pid = getpid();
    client->fd = -1;
    pthread_mutex_init(&client->mutex, NULL);
    mr_defer(release_client, client);

    client->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->fd < 0)
        return mr_fail_errno("cannot make the client's descriptor");
    MR_TRY(mr_loop_start(&client->loop));
    *(moor_client **)out = mr_client_retain(client);
    return 0;
}

moor_error *moor_client_new(moor_client **out)
{
    *out = NULL;
    return mr_entry(make_client, (void *)out);
}

static void drop_messages(moor_client *client, mr_chain *queue)
{
    for (mr_message *message; (message = mr_message_take(client, queue));)
        mr_message_release(message);
}

void moor_client_free(moor_client *client)
{
    /* After fork() there are no threads to join, and the descriptors are the parent's too. */
    if (!client || client->pid != getpid())
        return;
    client->deserted = true;
    moor_client_hurry(client);
    mr_loop_stop(client->loop);
    drop_messages(client, &client->messages);
    drop_messages(client, &client->chores);
    mr_client_tear_down(&client->core);
    mr_client_release(client);
}

void moor_client_hurry(moor_client *client)
{
    client->hurried = true;
}

void moor_stores_hold(void)
{
    mr_connections_hold();
}

void moor_stores_release(void)
{
    mr_connections_release();
}

int moor_client_fd(const moor_client *client)
{
    return client->fd;
}

int mr_client_open(mr_client *core, const moor_client_options *options)
{
    if (core->store)
        return mr_fail(MOOR_INVALID, "the client is already open");
    MR_TRY(mr_client_set_up(core, options));
    core->before_removal = mr_sessions_salvage;
    mr_store_hurry_on(core->store, &MR_OWNER(core, moor_client, core)->hurried);
    return 0;
}

static int close_host(void *host)
{
    mr_client_tear_down(host);
    return 0;
}

int mr_client_close(mr_client *core)
{
    core->closed = true;
    moor_client_hurry(MR_OWNER(core, moor_client, core));
    while (mr_tasks_cancel_all())
        MR_TRY(mr_sleep(1));
    return mr_offload(close_host, core);
}
