#include "keeper/wire.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(MR_WIRE_MAX_FDS * sizeof(int))];
} fd_parcel;

ssize_t mr_frame_send(int socket, mr_frame frame, const int *fds, size_t fd_count)
{
    frame.version = MR_WIRE_VERSION;
    fd_parcel parcel;
    memset(&parcel, 0, sizeof parcel);
    struct iovec data = {&frame, sizeof frame};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd_count) {
        message.msg_control = &parcel;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        parcel.header.cmsg_level = SOL_SOCKET;
        parcel.header.cmsg_type = SCM_RIGHTS;
        parcel.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(CMSG_DATA(&parcel.header), fds, fd_count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t mr_frame_receive(int socket, mr_frame *frame, int fds[MR_WIRE_MAX_FDS])
{
    fd_parcel parcel;
    struct iovec data = {frame, sizeof *frame};
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &parcel,
        .msg_controllen = CMSG_LEN(MR_WIRE_MAX_FDS * sizeof(int)),
    };
    for (int i = 0; i < MR_WIRE_MAX_FDS; i++)
        fds[i] = -1;
    ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    return size;
}
