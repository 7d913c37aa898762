/* The Node that the catalogued agents are installed with and run on. It is not the host's own. */
#ifndef MR_SESSION_AGENTS_RUNTIME_H
#define MR_SESSION_AGENTS_RUNTIME_H

#include "session/agents/download.h"

#define MR_NODE_VERSION "24.22.3"
#define MR_NODE_GLIBC "2.28" /* the oldest that it runs on */

typedef struct {
    const char *name;    /* as npm has it */
    const char *machine; /* as `uname -m` has it */
    const char *loader;  /* glibc's */
    /* The same Node twice: the Node project's archive, which has npm in it, and an npm package. */
    mr_pinned_archive official, package;
} mr_processor;

/* Until one without a name. */
extern const mr_processor mr_processors[];

/* MOOR_UNSUPPORTED if there is no Node for it. A `machine` of NULL is the host's. */
int mr_processor_find(const char *machine, const mr_processor **out);

/* Unpacks its Node in `stage`/node. If that comes without npm, npm goes in `stage`/npm. */
int mr_node_fetch(const mr_processor *processor, const char *stage, const mr_progress *progress);

#endif
