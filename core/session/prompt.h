/* A prompt's text and attachments, as ACP's content blocks. */
#ifndef MR_SESSION_PROMPT_H
#define MR_SESSION_PROMPT_H

#include "base/types_gen.h"

typedef struct {
    const char *json; /* an array */
    bool has_images, has_files;
} mr_prompt;

/* A relative `sandbox_path` starts in `cwd`. */
int mr_prompt_build(const char *text, const moor_attachment *const *attachments, const char *cwd,
                    mr_prompt *out);

#endif
