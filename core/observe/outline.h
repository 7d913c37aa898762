/* A log folded into what happened and when: the one source of both spans and pages. */
#ifndef MR_OBSERVE_OUTLINE_H
#define MR_OBSERVE_OUTLINE_H

#include "session/session.h"

/* The start of a text of any length. */
typedef struct {
    mr_buf *kept; /* NULL while it is empty */
    size_t cut;   /* how many bytes followed */
} mr_excerpt;

static inline mr_bytes mr_excerpt_text(const mr_excerpt *excerpt)
{
    return excerpt->kept ? mr_buf_bytes(excerpt->kept) : mr_text("");
}

typedef enum {
    MR_PART_SESSION,
    MR_PART_TURN,    /* input: the prompt; output: all of the reply */
    MR_PART_TOOL,    /* input: JSON */
    MR_PART_WAIT,    /* output: the answer */
    MR_PART_REPLY,   /* this and the rest have only an output */
    MR_PART_THOUGHT, /* reasoning */
    MR_PART_PLAN,    /* a line for each step */
    MR_PART_NOTICE,  /* from Moorage, with a title and perhaps an error */
} mr_part_kind;

typedef struct mr_part {
    mr_part_kind kind;
    struct mr_part *parent;
    struct mr_part *tool; /* the call that a wait holds up, or NULL */
    mr_list *children;    /* of the session or a turn */
    int64_t first, last;  /* its events; `last` is 0 until it ends */
    int64_t start, end;   /* `end` is the time of the log's last event until then */

    /* Short labels, or NULL. None holds anything of the conversation. */
    const char *id;
    const char *name;     /* of a tool, or of a turn's model */
    const char *category; /* a tool's ACP kind; "permission" or "question" */
    const char *status;   /* for a wait, the kind of its answer */
    const char *stop_reason;

    mr_excerpt title, input, output, patch;
    moor_usage usage; /* for the session, that of all its turns */
    const moor_error *error;
    const moor_choice *const *choices;
} mr_part;

typedef struct {
    mr_part session;
    mr_list *parts; /* all but the session, by their first events */
    const char *log, *agent, *sandbox;
    size_t size;    /* roughly, in bytes */
    int64_t passed; /* the events up to this one are not in it */
    bool more;      /* nor are those after the session's `last` */
} mr_outline;

/*
 * Each excerpt keeps up to `limit` bytes. A log that is too long for one outline is divided, always
 * at the same events, and this gives the stretch that goes on from `after`, or else the last. The
 * outline is in the current scope.
 */
int mr_outline_read(mr_session *session, size_t limit, int64_t after, mr_outline *out);

#endif
