#include "sandbox/environment.h"

#include <stdlib.h>

static int compare_variables(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *const *mr_variables_merge(const char *const *earlier, const char *const *later)
{
    mr_list *all = mr_list_new(), *merged = mr_list_new();
    mr_list_extend(all, earlier);
    mr_list_extend(all, later);
    mr_table *seen = mr_table_new();
    for (size_t i = all->count; i--;) {
        char *name = mr_map_name(all->items[i]);
        if (!mr_table_get(seen, name))
            mr_list_add(merged, all->items[i]);
        mr_table_set(seen, name, name);
    }
    qsort(mr_items(merged), merged->count, sizeof(char *), compare_variables);
    return mr_items(merged);
}

int mr_path_variable(const mr_sandbox *sandbox, const char *const *folders, const char **entry)
{
    mr_bytes present = mr_text(mr_map_get(sandbox->record.env, "PATH"));
    if (!present.data)
        MR_TRY(mr_sandbox_script(sandbox, &(mr_script){"reading PATH", "printf %s \"$PATH\""},
                                 &present));
    const char *const *all = mr_concat(folders, mr_items(mr_split(present, ':')));
    *entry = mr_format("PATH=%s", mr_join(mr_union(NULL, all), ":"));
    return 0;
}

int mr_variables_save(const mr_sandbox **sandbox, const char *const *variables)
{
    int code;
    do {
        mr_sandbox *latest;
        MR_TRY(mr_sandbox_find((*sandbox)->client, (*sandbox)->id, &latest));
        latest->record.env = mr_variables_merge(latest->record.env, variables);
        code = mr_sandbox_save_record(latest);
        *sandbox = latest;
    } while (code == MOOR_CONFLICT);
    return code;
}
