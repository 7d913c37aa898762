/* Turning a profile into one agent's files. Nothing here does I/O. */
#ifndef MR_SESSION_PROFILE_FORMAT_H
#define MR_SESSION_PROFILE_FORMAT_H

#include "session/profile/profile.h"

enum { MR_SWITCH_COUNT = 7, MR_HOOK_COUNT = MOOR_HOOK_TURN_END + 1 };

/* The names that `disabled_tools` takes. */
extern const char *const mr_switch_names[MR_SWITCH_COUNT + 1];

typedef struct {
    const mr_session_profile *installed;
    const struct mr_profile_format *format;
    mr_buf *script;
    mr_list *unsupported;
    const char *acp_servers; /* for an agent with no format; otherwise NULL */
    const char *acp_meta;    /* the `_meta` with which its session is opened, or NULL */

    /* For the format's `configure`. */
    mr_list *servers;  /* moor_mcp_server; a command is now one that needs no variables */
    mr_list *switches; /* the format's words for the tools that are off */
    const char *hooks; /* a JSON object, or NULL */
} mr_rendering;

/* Where one kind of named prompt goes. A NULL folder means that the agent has none. */
typedef struct {
    const char *folder, *suffix;
    const char *(*text)(const moor_named_prompt *prompt);
} mr_prompt_format;

/* Paths are under the profile's folder. What is NULL, the agent cannot honour. */
typedef struct mr_profile_format {
    const char *agent;
    const char *system_prompt, *instructions;
    mr_prompt_format skills, subagents, commands;
    const char *const *switches[MR_SWITCH_COUNT];
    const char *hook_events[MR_HOOK_COUNT];
    void (*configure)(mr_rendering *rendering);
} mr_profile_format;

/* formats.c. For an agent outside the catalogue, the format that ACP alone allows. */
const mr_profile_format *mr_profile_format_of(const char *agent);

/* render.c. Without a session that has been reached, the script is incomplete. */
mr_rendering *mr_profile_render(const mr_session_profile *installed, const char *agent,
                                const mr_session *session);

/* script.c. These add a file in the sandbox's home, and one in the profile's folder. */
void mr_render_in_home(mr_rendering *rendering, const char *path, const char *text);
void mr_render_file(mr_rendering *rendering, const char *path, const char *text);

void mr_render_unsupported(mr_rendering *rendering, const char *part);

#endif
