/*
 * The keeper's watch on the disk that its sandbox writes to.
 *
 * A look at the free room is cheap. Measuring the sandbox is not, so that is done only when the
 * room has changed by an eighth, and the result is kept as a base for as long as there is enough.
 * Once there is not, a sandbox is to blame if it has since taken an eighth of the room that there
 * was. One that is merely large, or that writes a little while another fills the disk, has not.
 */
#ifndef MR_KEEPER_FULL_DISK_H
#define MR_KEEPER_FULL_DISK_H

#include <stdint.h>

enum { MR_DISK_LOOK_MS = 250 }; /* between looks at a disk that has little room */

typedef enum {
    MR_DISK_NO_NEWS,
    MR_DISK_HAS_ROOM,
    MR_DISK_FILLED, /* by this sandbox */
} mr_disk_news;

/*
 * `folders`, which must last, are all that the sandbox writes to on that disk. In place of those
 * that are overlays, the upper folders are measured: see MR_KEEPER_FIRST_UPPER_FD.
 */
void mr_disk_begin(char **folders, int overlays);

/* Does a moment's work, if any is due. `*delay` is how long until more is, in milliseconds. */
mr_disk_news mr_disk_watch(int64_t now, int64_t *delay);

#endif
