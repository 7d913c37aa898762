/* The client: where the host's threads and the loop's thread meet. */
#ifndef MR_API_CLIENT_H
#define MR_API_CLIENT_H

#include <stdatomic.h>
#include <sys/types.h>

#include "api/operation.h"
#include "io/task.h"

struct moor_client {
    atomic_int references; /* the host's, and one for each handle, call and message */
    pid_t pid;
    mr_loop *loop;
    mr_client core; /* the loop's alone */
    int fd;         /* readable while either queue has something */
    /* Their tables outlast `host`: a message that was given up may still be served. */
    mr_arena *plugins;
    /* The host is inside moor_client_free(), and will take no more messages. */
    atomic_bool deserted;
    atomic_bool hurried; /* see moor_client_hurry() */

    pthread_mutex_t mutex; /* guards the rest, and the queue of each blocking call */
    mr_chain calls;        /* of the narrow entry, until they end */
    mr_chain blocked;      /* blocking calls, until they return */
    mr_chain messages;     /* for moor_receive() */
    mr_chain chores;       /* for plug-ins written in C, which any thread in the library serves */
    bool fd_is_set;
};

moor_client *mr_client_retain(moor_client *client);
void mr_client_release(moor_client *client);

/* Fails for NULL, and for a client that came through fork(), which has no threads. */
int mr_client_check(const moor_client *client);

/* With the mutex held, after a change to either queue. */
void mr_client_update_fd(moor_client *client);

#endif
