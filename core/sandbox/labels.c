/* Labels live in a sandbox's record, so every provider has them. */
#include "sandbox/lifecycle.h"

enum { MOST_LABELS = 64, LONGEST_LABEL = 1024 };

int mr_check_labels(const char *const *labels)
{
    if (mr_length(labels) > MOST_LABELS)
        return mr_fail(MOOR_LIMIT, "labels: a sandbox may have at most %d", MOST_LABELS);
    MR_EACH (const char, label, labels) {
        if (*label == '=')
            return mr_fail(MOOR_INVALID, "labels: a name cannot be empty");
        if (strlen(label) > LONGEST_LABEL)
            return mr_fail(MOOR_LIMIT, "labels: \"%.40s\" is longer than %d bytes with its value",
                           mr_map_name(label), LONGEST_LABEL);
    }
    return 0;
}

bool mr_has_labels(const char *const *labels, const char *const *wanted)
{
    MR_EACH (const char, label, wanted)
        if (!mr_equal(mr_map_get(labels, mr_map_name(label)), strchr(label, '=') + 1))
            return false;
    return true;
}

static int change_labels(mr_sandbox *sandbox, const moor_label_options *change)
{
    mr_list *changed = mr_list_new();
    MR_EACH (const char, label, sandbox->record.labels) {
        const char *name = mr_map_name(label);
        if (!mr_map_get(change->set, name) && !mr_contains(change->remove, name))
            mr_list_add(changed, label);
    }
    mr_list_extend(changed, change->set);
    sandbox->record.labels = mr_items(changed);
    return mr_check_labels(sandbox->record.labels);
}

int mr_sandbox_label(mr_client *client, const moor_sandbox *self, const moor_label_options *options,
                     moor_sandbox_info *out)
{
    MR_TRY(mr_check_labels(options->set));
    for (;;) {
        mr_sandbox *sandbox;
        MR_TRY(mr_sandbox_load(client, self->id, &sandbox));
        MR_TRY(change_labels(sandbox, options));
        int code = mr_sandbox_save_record(sandbox);
        if (code != MOOR_CONFLICT)
            return code ? code : mr_sandbox_look(sandbox, out);
    }
}
