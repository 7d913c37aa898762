#include "provider/tangle/json_object.h"

mr_members mr_members_new(void)
{
    return (mr_members){mr_list_new(), mr_table_new()};
}

/* The value of a member that was set and then left out, so that its name is listed only once. */
static const char left_out[] = "null";

void mr_members_set(mr_members members, const char *name, const char *json)
{
    if (!mr_table_get(members.values, name))
        mr_list_add(members.names, name);
    mr_table_set(members.values, name, (void *)(json ? json : left_out));
}

const char *mr_members_get(mr_members members, const char *name)
{
    const char *json = mr_table_get(members.values, name);
    return mr_equal(json, left_out) ? NULL : json;
}

void mr_members_copy(mr_members members, const mr_json *object, const char *const *names)
{
    MR_JSON_EACH (member, mr_json_is(object, MR_JSON_OBJECT) ? object : NULL)
        if (!names || mr_contains(names, member->key.data))
            mr_members_set(members, member->key.data, mr_json_text(member));
}

const char *mr_members_text(mr_members members)
{
    mr_list *written = mr_list_new();
    MR_EACH (const char, name, mr_items(members.names)) {
        const char *value = mr_members_get(members, name);
        if (value)
            mr_list_add(written, mr_json_format("%s:%j", name, value));
    }
    return written->count ? mr_json_object(written) : NULL;
}
