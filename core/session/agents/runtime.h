/* What the catalogued agents are installed with and run on. None of it is the host's own. */
#ifndef MR_SESSION_AGENTS_RUNTIME_H
#define MR_SESSION_AGENTS_RUNTIME_H

#include "session/agents/download.h"

#define MR_NODE_VERSION "24.24.0"
#define MR_NODE_GLIBC "2.28" /* the oldest that it runs on */

/* A folder among the host's agents that is made from pinned archives. */
typedef struct {
    const char *folder;
    const char *program; /* in that folder */
    mr_pinned_archive archives[2];
} mr_runtime_part;

typedef struct {
    const char *name;    /* as npm has it */
    const char *machine; /* as `uname -m` has it */
    const char *loader;  /* glibc's */
    mr_runtime_part node;
    mr_runtime_part libraries; /* starts that Node with a libstdc++ of its own; may be all zero */
} mr_processor;

/* Until one without a name. */
extern const mr_processor mr_processors[];
extern const mr_runtime_part mr_npm;

/* MOOR_UNSUPPORTED if there is no Node for it. A `machine` of NULL is the host's. */
int mr_processor_find(const char *machine, const mr_processor **out);

#endif
