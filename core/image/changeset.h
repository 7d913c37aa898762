/*
 * Unpacking an image's layer, which OCI calls a changeset, into the form that overlayfs takes.
 *
 * Deletions become whiteouts of single names, never opaque folders. So a layer needs no extended
 * attribute, and a deletion of all that is in the top folder works as any other does.
 */
#ifndef MR_IMAGE_CHANGESET_H
#define MR_IMAGE_CHANGESET_H

#include <sys/stat.h>

#include "image/image.h"
#include "io/stream.h"

/*
 * A file system that cannot hold an overlay may refuse its whiteouts too. So without overlays a
 * whiteout is a FIFO, of which an image has no others.
 */
static inline mode_t mr_whiteout_kind(const mr_image_order *order)
{
    return order->has_overlays ? S_IFCHR : S_IFIFO;
}

/* For a task. Makes the folder `path`. `lowers` are those of the layers below, highest first. */
int mr_changeset_unpack(mr_source tar, const mr_image_order *order, const char *const *lowers,
                        const char *path);

#endif
