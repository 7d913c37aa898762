#include "sandbox/workspace/folder.h"

#include <errno.h>
#include <fcntl.h>

#include "io/atomic_file.h"
#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"

typedef struct {
    const mr_folder *folder;
    mr_listing *listing;
    mr_list *named;  /* what git lists, which may not be there */
    mr_list *nested; /* submodules and other repositories */
    mr_buf *stamps;
    size_t stamped;  /* how many of `named` have been looked at */
    int64_t settled; /* the time from which any change would show in a stamp */
} folder_survey;

/* What follows `folder` and a slash in `path`, or NULL if that does not lie below it. */
static const char *path_below(const char *path, const char *folder)
{
    const char *rest = mr_after(path, mr_equal(folder, "/") ? "" : folder);
    return rest && *rest == '/' ? rest + 1 : NULL;
}

int mr_folder_check(const char *path)
{
    MR_SCOPE;
    if (*mr_own_fd(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        mr_fail_errno("cannot copy the folder %s", path);
        return mr_failed()->code = MOOR_INVALID;
    }
    if (!mr_which("git"))
        return mr_fail(MOOR_UNSUPPORTED,
                       "copying a folder needs git, to tell which files to leave "
                       "out; install it on this machine");
    return 0;
}

static int find_repository(mr_folder *folder)
{
    for (const char *top = folder->path; *top && !folder->repository;
         top = mr_memdup(top, (size_t)(strrchr(top, '/') - top)))
        MR_TRY(mr_repository_at(top, &folder->repository));
    mr_repository *repository = folder->repository;
    if (!repository)
        return 0;
    repository->folder = folder->path;
    const char *place = path_below(folder->path, repository->top);
    bool is_ignored = false;
    if (place) {
        folder->prefix = mr_format("%s/", place);
        /* Asked about ".", git takes a line of only a space or a CR for a rule that matches. */
        const char *const *check =
            MOOR_LIST("check-ignore", "-q", mr_format("../%s", basename(place)));
        MR_TRY(mr_repository_ask(repository, check, NULL, &is_ignored));
    }
    folder->rules = is_ignored ? folder->blank : repository;
    return 0;
}

int mr_folder_open(const mr_client *client, const char *path, mr_folder **out)
{
    mr_folder *folder = *out = MR_NEW(mr_folder);
    *folder = (mr_folder){.path = mr_real_path(path), .prefix = ""};
    folder->fd = folder->path ? *mr_own_fd(open(folder->path, O_DIRECTORY | O_CLOEXEC)) : -1;
    if (folder->fd < 0)
        return mr_fail_errno("cannot open the folder %s", path);
    MR_TRY(mr_make_folders(client->home));
    const char *home = mr_real_path(client->home);
    if (!home)
        return mr_fail_errno("cannot open the folder %s", client->home);
    folder->home = path_below(home, folder->path);
    MR_TRY(mr_repository_blank(home, folder->path, &folder->blank));
    folder->rules = folder->blank;
    return find_repository(folder);
}

bool mr_folder_is_home(const mr_folder *folder, const char *path)
{
    return folder->home && mr_path_within(path, folder->home);
}

struct mr_folder_walk {
    mr_tree_cursor cursor;
};

mr_folder_walk *mr_folder_walk_new(const mr_folder *folder)
{
    mr_folder_walk *walk = MR_NEW(mr_folder_walk);
    walk->cursor = mr_tree_cursor_new(folder->fd);
    return walk;
}

bool mr_folder_walk_stat(mr_folder_walk *walk, const char *path, struct stat *status)
{
    int parent = mr_tree_parent(&walk->cursor, path);
    return parent >= 0 && fstatat(parent, basename(path), status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool mr_folder_stat(const mr_folder *folder, const char *path, struct stat *status)
{
    MR_SCOPE;
    return mr_folder_walk_stat(mr_folder_walk_new(folder), path, status);
}

int mr_folder_read(const mr_folder *folder, const char *path, mr_list *paths)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    const char *leaf = ".";
    int parent = *path ? mr_open_parent(folder->fd, path, &leaf) : folder->fd;
    DIR *names = parent < 0 ? NULL : mr_open_folder(parent, leaf);
    if (!names)
        return errno == ENOENT ? 0 : mr_fail_errno("cannot read %s/%s", folder->path, path);
    MR_WITHIN(results);
    for (const char *name; (name = mr_next_name(names));)
        mr_list_add(paths, mr_format("%s%s%s", path, *path ? "/" : "", name));
    return 0;
}

const char *const *mr_folders_above(const char *path)
{
    mr_list *folders = mr_list_new();
    for (const char *slash = path; (slash = strchr(slash, '/')) && slash[1]; slash++)
        mr_list_add(folders, mr_memdup(path, (size_t)(slash - path)));
    return mr_items(folders);
}

static void add_name(folder_survey *survey, const char *path, bool is_repository)
{
    /* A host that was killed while it wrote a file here may have left a temporary one. */
    if (!mr_folder_is_home(survey->folder, path) && !mr_is_draft_name(basename(path)))
        mr_list_add(is_repository ? survey->nested : survey->named, path);
}

typedef struct {
    const mr_repository *repository;
    const char *const *args;
    mr_list *paths;
    mr_task *task;
} git_listing;

static int run_git_listing(void *arg)
{
    git_listing *listing = arg;
    return mr_repository_list(listing->repository, listing->args, &listing->paths);
}

static git_listing *start_git_listing(const mr_repository *repository, const char *const *options)
{
    git_listing *listing = MR_NEW(git_listing);
    listing->repository = (void *)mr_memdup(repository, sizeof *repository);
    listing->args =
        mr_concat(MOOR_LIST("ls-files", "-z", "--others", "--exclude-standard"), options);
    listing->task = mr_task_fork_keeping(run_git_listing, listing);
    return listing;
}

/* Looks at the names that have come since the last time. */
static int stamp_files(void *arg)
{
    folder_survey *survey = arg;
    mr_folder_walk *walk = mr_folder_walk_new(survey->folder);
    for (; survey->stamped < survey->named->count; survey->stamped++) {
        const char *path = survey->named->items[survey->stamped];
        struct stat status;
        bool is_there = mr_folder_walk_stat(walk, path, &status);
        if (!is_there && errno != ENOENT && errno != ENOTDIR)
            return mr_fail_errno("cannot read %s/%s", survey->folder->path, path);
        if (!is_there || !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
            continue;
        mr_listed *file = MR_NEW(mr_listed);
        *file = (mr_listed){{path, status}, mr_file_stamp(&status)};
        mr_list_add(survey->listing->files, path);
        mr_list_add(survey->listing->statuses, file);
        mr_buf_printf(survey->stamps, "%s %s%c", file->stamp, path, 0);
        survey->settled = MR_MAX(survey->settled, mr_file_settles(&status));
    }
    mr_close(walk->cursor.parent);
    return 0;
}

static int list_tracked(folder_survey *survey, const mr_repository *repository, const char *prefix)
{
    mr_list *tracked;
    MR_TRY(mr_repository_list(repository, MOOR_LIST("ls-files", "-z", "--stage"), &tracked));
    const char *previous = NULL; /* a file in conflict is listed once for each side */
    MR_EACH (const char, line, mr_items(tracked)) {
        const char *path = strchrnul(line, '\t');
        if (*path && !mr_equal(path, previous))
            add_name(survey, mr_format("%s%s", prefix, path + 1), mr_after(line, "160000 "));
        previous = path;
    }
    return mr_offload(stamp_files, survey);
}

/* `prefix` leads from the folder to the one that `repository` looks at. */
static int list_work_tree(folder_survey *survey, const mr_repository *repository,
                          const char *prefix)
{
    const git_listing *others = start_git_listing(repository, NULL);
    const git_listing *ignored =
        start_git_listing(repository, MOOR_LIST("--ignored", "--directory"));
    MR_TRY(list_tracked(survey, repository, prefix));
    MR_TRY(mr_task_join(others->task));
    MR_EACH (const char, path, mr_items(others->paths)) {
        int size = (int)strlen(path);
        bool is_repository = size && path[size - 1] == '/';
        char *name = mr_format("%s%.*s", prefix, size - is_repository, path);
        add_name(survey, name, is_repository);
        mr_table_set(survey->listing->untracked, name, name);
    }
    MR_TRY(mr_task_join(ignored->task));
    MR_EACH (const char, path, mr_items(ignored->paths))
        if (!mr_equal(path, "./"))
            mr_list_add(survey->listing->ignored, mr_format("%s%s", prefix, path));
    return 0;
}

static void add_checkout(mr_listing *listing, const char *prefix, const mr_repository *repository)
{
    mr_checkout *checkout = MR_NEW(mr_checkout);
    *checkout = (mr_checkout){prefix, repository};
    mr_list_add(listing->checkouts, checkout);
}

static int list_nested(folder_survey *survey, const char *path)
{
    const mr_folder *folder = survey->folder;
    const char *top = mr_format("%s/%s", folder->path, path), *prefix = mr_format("%s/", path);
    struct stat status;
    if (!mr_folder_stat(folder, path, &status) || !S_ISDIR(status.st_mode)) {
        mr_list_add(survey->named, path); /* a submodule that was deleted, or replaced */
        return 0;
    }
    mr_repository *repository;
    MR_TRY(mr_repository_at(top, &repository));
    if (!repository)
        return list_work_tree(survey, &(mr_repository){folder->blank->git_dir, top, top}, prefix);
    add_checkout(survey->listing, prefix, repository);
    return list_work_tree(survey, repository, prefix);
}

int mr_folder_list(const mr_folder *folder, mr_listing *out)
{
    *out = (mr_listing){mr_list_new(), mr_table_new(), mr_list_new(), mr_list_new(),
                        .statuses = mr_list_new()};
    folder_survey survey = {folder, out, mr_list_new(), mr_list_new(), mr_buf_new()};
    if (folder->repository && !*folder->prefix)
        add_checkout(out, "", folder->repository);
    MR_TRY(list_work_tree(&survey, folder->rules, ""));
    for (size_t i = 0; i < survey.nested->count; i++)
        MR_TRY(list_nested(&survey, survey.nested->items[i]));
    MR_TRY(mr_offload(stamp_files, &survey));
    out->stamp = mr_sha256(mr_buf_bytes(survey.stamps));

    /* A file must not be read while a second change to it could still get the same stamp. */
    return mr_await_settling(survey.settled);
}

int mr_folder_head(const mr_folder *folder, const char **branch, const char **commit)
{
    *branch = *commit = "";
    if (folder->rules != folder->repository)
        return 0;
    const char *name;
    MR_TRY(mr_repository_ask_line(folder->rules, MOOR_LIST("symbolic-ref", "-q", "HEAD"), &name));
    name = mr_after(name, "refs/heads/");
    *branch = name ? name : "HEAD";
    return mr_repository_resolve(folder->rules, "HEAD", commit);
}

/* A shallow clone has only its newest commits, which another clone of the same project may lack. */
static int has_whole_history(const mr_folder *folder, bool *yes)
{
    const char *is_shallow = "";
    if (folder->rules == folder->repository)
        MR_TRY(mr_repository_ask_line(
            folder->rules, MOOR_LIST("rev-parse", "--is-shallow-repository"), &is_shallow));
    *yes = mr_equal(is_shallow, "false");
    return 0;
}

int mr_folder_old_commit(const mr_folder *folder, const char **commit)
{
    bool is_whole;
    mr_bytes output;
    *commit = NULL;
    MR_TRY(has_whole_history(folder, &is_whole));
    if (!is_whole)
        return 0;
    MR_TRY(mr_repository_ask(
        folder->rules,
        MOOR_LIST("rev-list", "--first-parent", "--ignore-missing", "-n", "500", "HEAD", "--"),
        &output, NULL));
    MR_EACH (const char, id, mr_items(mr_split(output, '\n')))
        *commit = id;
    return 0;
}

int mr_folder_lacks(const mr_folder *folder, const char *commit, bool *lacks)
{
    *lacks = false;
    if (!commit ||
        !mr_repository_ask(folder->rules, MOOR_LIST("cat-file", "-e", "--", commit), NULL, NULL))
        return 0;
    return has_whole_history(folder, lacks);
}
