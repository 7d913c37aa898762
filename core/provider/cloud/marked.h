/*
 * Sandboxes and snapshots carry a mark of ours at their service: a name, a tag or a label. By that
 * they are found when their ids are not known, as after a reply was lost.
 */
#ifndef MR_PROVIDER_CLOUD_MARKED_H
#define MR_PROVIDER_CLOUD_MARKED_H

#include "provider/cloud/cloud.h"

/* Those of one kind that have one mark. */
typedef struct {
    const char *path;    /* one is deleted at PATH/ID */
    const char *listing; /* a path that lists them, perhaps among others */
    const mr_paging *paging;
    const char *id;     /* the member that has one's id, if "id" does not */
    const char *member; /* and the one that has its mark, alone or in a list */
    const char *mark;
} mr_marked;

/* Adds their ids. */
int mr_marked_find(const mr_box *box, mr_marked marked, mr_list *ids);

/* Deletes them all, but for the one with the id `spared`, which may be NULL. */
int mr_marked_delete(const mr_box *box, mr_marked marked, const char *spared);

/* Makes one. After a lost reply it looks for that before it asks again, and deletes any double. */
int mr_marked_make(const mr_box *box, mr_marked marked, const mr_service_request *request,
                   const char **id);

#endif
