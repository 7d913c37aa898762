/* A prompt's text and attachments, as ACP's content blocks. */
#ifndef MR_SESSION_PROMPT_H
#define MR_SESSION_PROMPT_H

#include "session/session.h"

typedef struct {
    const char *json; /* an array */
    bool has_images, has_files;
} mr_prompt;

/* A relative `sandbox_path` starts in `cwd`. */
int mr_prompt_build(const char *text, const moor_attachment *const *attachments, const char *cwd,
                    mr_prompt *out);

const char *mr_file_uri(const char *path);

/* turns.c. Stores the prompt and delivers it if the agent is free. Its turn's id must be new. */
int mr_session_submit(mr_session *session, const mr_prompt *prompt,
                      const moor_prompt_options *options);

#endif
