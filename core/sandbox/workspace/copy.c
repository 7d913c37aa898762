#include "sandbox/workspace/copy.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/files/script.h"
#include "sandbox/workspace/repository.h"

enum { IGNORE_FILE_MAX = 1 << 20 };

typedef struct {
    const char *root; /* the folder to copy, with no link in its path */
    const char *home; /* Moorage's own, which has other sandboxes and their secrets */
    mr_archive *archive;
    mr_list *nested; /* submodules and other repositories below the root, as paths from it */
    mr_buf *ignored; /* the rules that the root inherits */
} folder_copy;

static const char *resolved_path(const char *path)
{
    return realpath(path, mr_alloc_raw(PATH_MAX));
}

/* What follows `folder` and a slash in `path`, or NULL if that does not lie below it. */
static const char *path_below(const char *path, const char *folder)
{
    const char *rest = mr_after(path, mr_equal(folder, "/") ? "" : folder);
    return rest && *rest == '/' ? rest + 1 : NULL;
}

int mr_copy_check(const char *folder)
{
    MR_SCOPE;
    if (*mr_own_fd(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        mr_fail_errno("cannot copy the folder %s", folder);
        return mr_failed()->code = MOOR_INVALID;
    }
    if (!mr_which("git"))
        return mr_fail(MOOR_UNSUPPORTED,
                       "copying a folder needs git, to tell which files to leave "
                       "out; install it on this machine");
    return 0;
}

static void add_to_copy(folder_copy *copy, const char *path, bool is_repository)
{
    const char *home = path_below(copy->home, copy->root);
    if (home && path_below(path, home))
        return;
    mr_archive_add(copy->archive, &(mr_archive_item){path, copy->root, path});
    if (is_repository)
        mr_list_add(copy->nested, path);
}

typedef struct {
    const char *top;
    mr_table *ignored;
    mr_list *found; /* paths from the top that end with a slash, after "" for the top itself */
} folder_search;

static void search_one_folder(folder_search *search, const char *path)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    DIR *folder = mr_open_folder(AT_FDCWD, mr_format("%s/%s", search->top, path));
    for (const char *name; folder && (name = mr_next_name(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISDIR(status.st_mode) || mr_equal(name, ".git") ||
            faccessat(dirfd(folder), mr_format("%s/.git", name), F_OK, 0) == 0)
            continue;
        MR_WITHIN(results);
        const char *inner = mr_format("%s%s/", path, name);
        if (!mr_table_get(search->ignored, inner))
            mr_list_add(search->found, inner);
    }
}

static int search_folders(void *arg)
{
    folder_search *search = arg;
    mr_list_add(search->found, "");
    for (size_t i = 0; i < search->found->count; i++)
        search_one_folder(search, search->found->items[i]);
    return 0;
}

/* Git lists only files, which would lose empty folders. */
static int add_folders(folder_copy *copy, const mr_repository *repository, const char *prefix)
{
    mr_bytes ignored;
    MR_TRY(mr_repository_ask(
        repository,
        MOOR_LIST("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"),
        &ignored, NULL));
    folder_search search = {repository->folder, mr_table_new(), mr_list_new()};
    MR_EACH (char, path, mr_items(mr_split(ignored, '\0')))
        mr_table_set(search.ignored, path, path);
    MR_TRY(mr_offload(search_folders, &search));
    MR_EACH (const char, path, search.found->items + 1)
        add_to_copy(copy, mr_format("%s%.*s", prefix, (int)strlen(path) - 1, path), false);
    return 0;
}

/* `prefix` leads from the root to the folder that `repository` looks at. */
static int add_listed_files(folder_copy *copy, const mr_repository *repository, const char *prefix)
{
    MR_TRY(add_folders(copy, repository, prefix));
    mr_bytes tracked, others;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("ls-files", "-z", "--stage"), &tracked, NULL));
    const char *previous = NULL; /* a file in conflict is listed once for each side */
    MR_EACH (const char, line, mr_items(mr_split(tracked, '\0'))) {
        const char *path = strchrnul(line, '\t');
        if (*path && !mr_equal(path, previous))
            add_to_copy(copy, mr_format("%s%s", prefix, path + 1), mr_after(line, "160000 "));
        previous = path;
    }

    MR_TRY(mr_repository_ask(
        repository, MOOR_LIST("ls-files", "-z", "--others", "--exclude-standard"), &others, NULL));
    MR_EACH (const char, path, mr_items(mr_split(others, '\0'))) {
        int size = (int)strlen(path);
        bool is_repository = size && path[size - 1] == '/';
        add_to_copy(copy, mr_format("%s%.*s", prefix, size - is_repository, path), is_repository);
    }
    return 0;
}

/* `repository` is the one whose top is `folder`, or NULL. */
static int add_work_tree(folder_copy *copy, const char *folder, mr_repository *repository,
                         const char *prefix)
{
    if (repository)
        MR_TRY(mr_repository_pack(repository, mr_format("%s.git", prefix), copy->archive));
    else
        MR_TRY(mr_repository_blank(copy->home, folder, &repository));
    return add_listed_files(copy, repository, prefix);
}

static int add_nested(folder_copy *copy, const char *path)
{
    const char *folder = resolved_path(mr_format("%s/%s", copy->root, path));
    if (!folder || !mr_equal(path_below(folder, copy->root), path) || mr_copy_check(folder))
        return 0; /* a submodule that was deleted, or replaced by a link or a file */
    mr_repository *repository;
    MR_TRY(mr_repository_at(folder, &repository));
    return add_work_tree(copy, folder, repository, mr_format("%s/", path));
}

/* The nearest repository at or above `folder`, or NULL. */
static int find_enclosing(const char *folder, mr_repository **out)
{
    *out = NULL;
    for (const char *top = folder; *top && !*out;
         top = mr_memdup(top, (size_t)(strrchr(top, '/') - top)))
        MR_TRY(mr_repository_at(top, out));
    if (*out)
        (*out)->folder = folder;
    return 0;
}

/*
 * Restates for the root the rules of a .gitignore that is `way` ("src/lib") above it. A rule that
 * has a wildcard on the way down is dropped.
 */
static void inherit_rules(folder_copy *copy, mr_bytes rules, const char *way)
{
    MR_EACH (const char, line, mr_items(mr_split(rules, '\n'))) {
        const char *rule = line + (*line == '!'), *slash = strchr(rule, '/');
        const char *rest = path_below(rule + (*rule == '/'), way);
        if (!slash || !slash[1] || slash[1] == '\r' || mr_after(rule, "**/"))
            mr_buf_printf(copy->ignored, "%s\n", line);
        else if (rest)
            mr_buf_printf(copy->ignored, "%s/%s\n", *line == '!' ? "!" : "", rest);
    }
}

static void inherit_ignore_files(folder_copy *copy, const char *top)
{
    for (const char *slash = copy->root + strlen(top); slash; slash = strchr(slash + 1, '/')) {
        const char *path = mr_format("%.*s/.gitignore", (int)(slash - copy->root), copy->root);
        mr_bytes rules;
        if (mr_read_file(path, IGNORE_FILE_MAX, &rules) == 0)
            inherit_rules(copy, rules, slash + 1);
    }
}

/* Part of a repository comes without the history, which would show the other parts. */
static int add_root(folder_copy *copy, mr_repository *repository)
{
    if (!repository || mr_equal(repository->top, copy->root))
        return add_work_tree(copy, copy->root, repository, "");
    bool ignored;
    MR_TRY(mr_repository_ask(repository, MOOR_LIST("check-ignore", "-q", "."), NULL, &ignored));
    if (ignored)
        return add_work_tree(copy, copy->root, NULL, "");
    inherit_ignore_files(copy, repository->top);
    return add_listed_files(copy, repository, "");
}

int mr_copy_in(const mr_sandbox *sandbox, const char *folder)
{
    MR_SCOPE;
    MR_TRY(mr_make_folders(sandbox->host->home));
    folder_copy copy = {.root = resolved_path(folder),
                        .home = resolved_path(sandbox->host->home),
                        .nested = mr_list_new(),
                        .ignored = mr_buf_new()};
    if (!copy.root || !copy.home)
        return mr_fail_errno("cannot copy the folder %s", folder);
    MR_TRY(mr_archive_new(&copy.archive));

    mr_repository *repository;
    MR_TRY(find_enclosing(copy.root, &repository));
    MR_TRY(add_root(&copy, repository));
    for (size_t i = 0; i < copy.nested->count; i++)
        MR_TRY(add_nested(&copy, copy.nested->items[i]));
    MR_TRY(mr_files_unpack(sandbox, NULL, "unpack the copy", mr_archive_source(copy.archive)));

    const char *place = repository ? path_below(copy.root, repository->top) : NULL;
    return mr_diff_note_origin(sandbox, place ? mr_format("%s/", place) : "",
                               mr_buf_bytes(copy.ignored));
}
