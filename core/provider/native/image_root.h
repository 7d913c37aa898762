/* A bubblewrap sandbox whose root is an image. That root has its workspace and its home too. */
#ifndef MR_PROVIDER_NATIVE_IMAGE_ROOT_H
#define MR_PROVIDER_NATIVE_IMAGE_ROOT_H

#include "provider/native/bwrap.h"

/* For a task. Gives a new sandbox its image, or if `source` is a folder, all that that one has. */
int mr_image_root_create(const char *folder, const char *source, const mr_box_order *order,
                         moor_sandbox_layout *layout);

/* As an isolation's `launch`. */
int mr_image_root_launch(mr_keeper_plan *keeper);

#endif
