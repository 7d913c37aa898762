/* The git operations that only look. What git prints comes from the sandbox, so may be anything. */
#include <limits.h>
#include <stdlib.h>

#include "sandbox/files/paths.h"
#include "sandbox/git/git.h"

/* The last second of the year 9999. */
#define GIT_LATEST_TIME INT64_C(253402300799)

static int unreadable_output(const char *verb)
{
    return mr_fail(MOOR_COMMAND, "git %s printed something that git does not print", verb);
}

static const moor_git_change change_of_letter[UCHAR_MAX + 1] = {
    ['A'] = MOOR_GIT_CHANGE_ADDED,   ['M'] = MOOR_GIT_CHANGE_MODIFIED,
    ['D'] = MOOR_GIT_CHANGE_DELETED, ['R'] = MOOR_GIT_CHANGE_RENAMED,
    ['C'] = MOOR_GIT_CHANGE_COPIED,  ['T'] = MOOR_GIT_CHANGE_TYPE_CHANGED,
};

/* What follows the first `count` words, or NULL. */
static const char *after_words(const char *line, int count)
{
    while (count-- && (line = strchr(line, ' ')))
        line++;
    return line;
}

static void read_status_header(const char *line, moor_git_status *status)
{
    const char *value = after_words(line, 2), *behind = after_words(line, 3);
    if (mr_after(line, "# branch.oid ") && !mr_equal(value, "(initial)"))
        status->commit = value;
    if (mr_after(line, "# branch.head ") && !mr_equal(value, "(detached)"))
        status->branch = value;
    if (mr_after(line, "# branch.upstream "))
        status->upstream = value;
    if (mr_after(line, "# branch.ab ") && mr_after(behind ? behind : "", "-")) {
        status->ahead = strtoll(value, NULL, 10);
        status->behind = strtoll(behind + 1, NULL, 10);
    }
}

/* Its path is NULL if the line is of no known form. */
static moor_git_file *read_status_entry(const char *line)
{
    moor_git_file *file = MR_NEW(moor_git_file);
    if (*line == '?') {
        file->path = after_words(line, 1);
        file->unstaged = MOOR_GIT_CHANGE_UNTRACKED;
    } else if (*line == 'u') {
        file->path = after_words(line, 10);
        file->unstaged = MOOR_GIT_CHANGE_CONFLICTED;
    } else if ((*line == '1' || *line == '2') &&
               (file->path = after_words(line, *line == '1' ? 8 : 9))) {
        file->staged = change_of_letter[(unsigned char)line[2]];
        file->unstaged = change_of_letter[(unsigned char)line[3]];
    }
    return file;
}

int mr_sandbox_git_status(const mr_sandbox *sandbox, const moor_git_status_options *options,
                          moor_git_status *out)
{
    mr_git git = {sandbox, options->cwd};
    mr_bytes output;
    MR_TRY(mr_git_run(&git,
                      MOOR_LIST("status", "--porcelain=v2", "-z", "--branch", "--renames",
                                "--untracked-files=all"),
                      &output));
    mr_list *files = mr_list_new();
    for (const char **line = mr_items(mr_split(output, '\0')); *line; line++) {
        if (**line == '#') {
            read_status_header(*line, out);
            continue;
        }
        moor_git_file *file = read_status_entry(*line);
        if (!file->path || (**line == '2' && !(file->old_path = *++line)))
            return unreadable_output("status");
        file->path = mr_name_escape(file->path);
        file->old_path = file->old_path ? mr_name_escape(file->old_path) : NULL;
        mr_list_add(files, file);
    }
    out->files = mr_items(files);
    return 0;
}

int mr_git_read_log(const mr_git *git, const char *const *args, mr_list **commits)
{
    enum { ID, PARENTS, NAME, EMAIL, TIME, MESSAGE, FIELDS };
    *commits = mr_list_new();
    const char *const *start = MOOR_LIST("log", "-z", "--no-show-signature", "--encoding=UTF-8",
                                         "--format=tformat:%H%x00%P%x00%an%x00%ae%x00%at%x00%B");
    mr_bytes output;
    MR_TRY(mr_git_run(git, mr_concat(start, args), &output));
    mr_list *fields = mr_split(output, '\0');
    if (fields->count % FIELDS)
        return unreadable_output("log");

    for (const char **field = mr_items(fields); *field; field += FIELDS) {
        moor_git_author *author = MR_NEW(moor_git_author);
        *author = (moor_git_author){.name = field[NAME], .email = field[EMAIL]};
        int64_t seconds = strtoll(field[TIME], NULL, 10);
        moor_git_commit *commit = MR_NEW(moor_git_commit);
        *commit = (moor_git_commit){
            .id = field[ID],
            .parents = mr_items(mr_split(mr_text(field[PARENTS]), ' ')),
            .author = author,
            .time = MR_MAX(0, MR_MIN(seconds, GIT_LATEST_TIME)) * 1000,
            .message = mr_trim(mr_text(field[MESSAGE])),
        };
        mr_list_add(*commits, commit);
    }
    return 0;
}

int mr_sandbox_git_log(const mr_sandbox *sandbox, const moor_git_log_options *options,
                       moor_git_commit_callback each, void *payload)
{
    MR_TRY(mr_git_check_word(options->ref, "ref"));
    if (options->limit < 0 || options->limit > INT32_MAX)
        return mr_fail(MOOR_INVALID, "limit: must be from 0 to %d", INT32_MAX);
    mr_git git = {sandbox, options->cwd};
    mr_list *args = mr_list_new(), *commits;
    if (options->limit)
        mr_list_add(args, mr_format("--max-count=%d", (int)options->limit));
    if (!options->ref)
        mr_list_add(args, "--ignore-missing"); /* a branch before its first commit */
    mr_list_add(args, options->ref ? options->ref : "HEAD");
    MR_TRY(mr_git_read_log(&git, mr_git_with_paths(args, options->paths), &commits));
    MR_EACH (const moor_git_commit, commit, mr_items(commits))
        MR_TRY(each(commit, payload));
    return 0;
}

int mr_sandbox_git_diff(const mr_sandbox *sandbox, const moor_git_diff_options *options,
                        moor_diff *out)
{
    MR_TRY(mr_git_check_word(options->ref, "ref"));
    mr_git git = {sandbox, options->cwd};
    /* Outside a repository, git diff would compare the paths with each other. */
    MR_TRY(mr_git_run(&git, MOOR_LIST("rev-parse", "--git-dir"), NULL));
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST("diff", "--binary", "--no-color", "--no-ext-diff",
                                   "--no-textconv", "--no-relative", "--src-prefix=a/",
                                   "--dst-prefix=b/", options->staged ? "--cached" : NULL));
    mr_list_extend(args, MOOR_LIST(options->ref));
    mr_bytes patch;
    MR_TRY(mr_git_run(&git, mr_git_with_paths(args, options->paths), &patch));
    out->patch = patch.data;
    out->patch_size = patch.size;
    return 0;
}

int mr_sandbox_git_branches(const mr_sandbox *sandbox, const moor_git_branches_options *options,
                            moor_git_branch_callback each, void *payload)
{
    enum { TARGET, UPSTREAM, MARK, COMMIT, REF, NAME, FIELDS };
    static const char format[] =
        "--format=%(symref)%00%(upstream:lstrip=2)%00%(HEAD)%00"
        "%(objectname)%00%(refname)%00%(refname:lstrip=2)%00";
    mr_git git = {sandbox, options->cwd};
    mr_bytes output;
    MR_TRY(
        mr_git_run(&git, MOOR_LIST("for-each-ref", format, "refs/heads", "refs/remotes"), &output));
    mr_list *fields = mr_split(output, '\0');
    for (size_t i = 0; i + FIELDS <= fields->count; i += FIELDS) {
        const char **field = (const char **)mr_items(fields) + i;
        moor_git_branch branch = {
            .name = field[NAME],
            .commit = field[COMMIT],
            .current = *field[MARK] == '*',
            .remote = mr_after(field[REF], "refs/remotes/"),
            .upstream = *field[UPSTREAM] ? field[UPSTREAM] : NULL,
        };
        if (!strchr(field[TARGET], '/')) /* origin/HEAD is only another name for a branch */
            MR_TRY(each(&branch, payload));
    }
    return 0;
}
