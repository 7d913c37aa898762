/* Making what is paid for, once, although Tangle has no idempotency key. */
#ifndef MR_PROVIDER_TANGLE_MAKE_H
#define MR_PROVIDER_TANGLE_MAKE_H

#include "provider/tangle/link.h"

/* Things that can be listed, and that carry a mark of ours as their name or as a tag. */
typedef struct {
    mr_tangle_level level;
    const char *name; /* of their path, and of the list in a reply */
    const char *id;   /* the member that has their id, if that is not in "id" */
    int64_t work_ms;  /* to make one, before which it is not listed */
} mr_tangle_kind;

extern const mr_tangle_kind mr_tangle_sandboxes, mr_tangle_snapshots;

int mr_tangle_each(const mr_box *box, const mr_tangle_kind *kind,
                   int (*visit)(const mr_json *item, void *arg), void *arg);

/* Adds the ids of those with this mark. */
int mr_tangle_find(const mr_box *box, const mr_tangle_kind *kind, const char *mark, mr_list *ids);

/* One that is missing is no error. */
int mr_tangle_delete(const mr_box *box, const mr_tangle_kind *kind, const char *id);

typedef struct {
    const mr_tangle_kind *kind;
    const char *mark;
    mr_tangle_level level;
    const char *path, *json;

    const char *id; /* the result */
} mr_tangle_order;

/* After a reply is lost it looks for the mark before it asks again, and it deletes any double. */
int mr_tangle_make(const mr_box *box, mr_tangle_order *order);

#endif
