/* A JSON object that is built a member at a time. Of two with one name, the last counts. */
#ifndef MR_PROVIDER_TANGLE_JSON_OBJECT_H
#define MR_PROVIDER_TANGLE_JSON_OBJECT_H

#include "base/json_write.h"
#include "base/table.h"

typedef struct {
    mr_list *names;
    mr_table *values;
} mr_members;

mr_members mr_members_new(void);

/* `json` is text; NULL, or null, leaves the member out. */
void mr_members_set(mr_members members, const char *name, const char *json);

const char *mr_members_get(mr_members members, const char *name);

/* Takes those of `object`'s members that `names` has, or all for NULL. */
void mr_members_copy(mr_members members, const mr_json *object, const char *const *names);

/* NULL if there are none. */
const char *mr_members_text(mr_members members);

#endif
