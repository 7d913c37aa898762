/*
 * What a host and a keeper's worker say on a stream socket: frames in the machine's byte order,
 * each followed by `size` bytes, and some with descriptors. One request is served at a time.
 *
 *   PING                                      -> DONE
 *   OPEN   value: flags; "PATH\0"             -> DONE with the file
 *   SPAWN  value: flags; count: of arguments; "CWD\0" "ARG\0"... "NAME=value\0"...
 *                                             -> DONE with stdout, stderr and perhaps stdin,
 *                                                then EXITED (but not for a detached command)
 *   LEND   value: an address family           -> DONE with a TCP socket; for 0, the keeper's pidfd
 *   BUILTIN  count: of strings; "NAME\0" "ARG\0"... INPUT (see builtins.h)
 *                                             -> DONE; value: the exit code; what it printed
 *   KILL   ends the running command's tree, as closing the connection does
 *
 *   FAILED  value: errno; count: 1 if it was CWD that failed. EPROTONOSUPPORT is for a request
 *           that the keeper does not know, or a builtin that it declines.
 *   EXITED  value: status of wait(); count: 1 if the connection can take another request
 */
#ifndef MR_KEEPER_WIRE_H
#define MR_KEEPER_WIRE_H

#include <stdint.h>
#include <sys/types.h>

enum { MR_WIRE_VERSION = 1, MR_WIRE_MAX_FDS = 3, MR_WIRE_MAX_SIZE = 4 << 20 };

enum {
    MR_WIRE_PING = 1,
    MR_WIRE_OPEN = 2,
    MR_WIRE_SPAWN = 3,
    MR_WIRE_KILL = 4,
    MR_WIRE_LEND = 16,
    MR_WIRE_BUILTIN = 17,
    MR_WIRE_DONE = 64,
    MR_WIRE_FAILED = 65,
    MR_WIRE_EXITED = 66,
};

enum { MR_SPAWN_INPUT = 1, MR_SPAWN_DETACH = 2, MR_SPAWN_TERMINAL = 4 };

typedef struct {
    uint16_t version;
    uint16_t type;
    int32_t value;
    uint32_t count;
    uint32_t size;
} mr_frame;

/* As sendmsg() and recvmsg() of one frame. Places in `fds` that get no descriptor get -1. */
ssize_t mr_frame_send(int socket, mr_frame frame, const int *fds, size_t fd_count);
ssize_t mr_frame_receive(int socket, mr_frame *frame, int fds[MR_WIRE_MAX_FDS]);

#endif
