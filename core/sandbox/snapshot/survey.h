/* What a sandbox's parts hold now, by a walk inside it that reads no file. */
#ifndef MR_SANDBOX_SNAPSHOT_SURVEY_H
#define MR_SANDBOX_SNAPSHOT_SURVEY_H

#include "base/table.h"
#include "sandbox/snapshot/contents.h"

typedef struct {
    const char *name, *below; /* with and without its part's name; the second is "" for the top */
    const mr_part *part;
    size_t place; /* among the survey's files */
    mode_t mode;
    int64_t inode, links, size, modified;
    int64_t changed; /* its ctime, in nanoseconds */
    bool is_settled; /* any later change to it will change that */

    /* The rest is for its user. */
    mr_saved_file *saved; /* what a snapshot has at its path, if that is of the same kind */
    const char *hash;     /* of what it is known to hold, or NULL */
    bool is_wanted, is_removed, is_disturbed;
} mr_found_file;

typedef struct {
    mr_list *files; /* of mr_found_file */
    mr_table *by_name;
} mr_survey;

/* In the current scope. With `wait`, even what has just been written is settled. */
int mr_survey_parts(const mr_part parts[MR_PART_COUNT], bool wait, mr_survey *out);

/* Sets each file's `saved`. */
void mr_survey_match(const mr_survey *survey, const mr_contents *contents);

/* The folder that holds this path, or NULL if it was not found. */
mr_found_file *mr_survey_parent(const mr_survey *survey, const char *name);

#endif
