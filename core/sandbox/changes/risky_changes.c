/*
 * Changes that a person would not see by asking git, or that git would act on by itself. A folder
 * takes them only by force.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <strings.h>

#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/comparison.h"
#include "sandbox/files/paths.h"

enum { RULES_MAX = 16 << 20 };

/* Settings whose values git runs, or reads as more settings. */
static const char *const running_settings[] = {"core.fsmonitor",
                                               "core.editor",
                                               "core.pager",
                                               "core.sshcommand",
                                               "include*.path",
                                               "alias.*",
                                               "credential*.helper",
                                               "filter.*",
                                               "diff.*",
                                               "merge.*",
                                               NULL};

/* The changes that one repository's rules have a say in. */
typedef struct {
    const mr_repository *repository;
    const char *inside;       /* leads to it from the folder: "" or "vendor/lib/" */
    const char *above;        /* leads from its top to the folder, if that is a subfolder */
    mr_list *added, *deleted; /* of ignore_question */
    mr_list *rules;           /* the .gitignore files that change */
} ignore_scope;

typedef struct {
    const char *path; /* from the repository's top; a nested one ends with a slash */
    mr_file *file;
} ignore_question;

static bool link_leads_out(const char *path, const char *target)
{
    size_t depth = mr_split(mr_text(path), '/')->count - 1;
    bool has_descended = false; /* perhaps through a link, after which `..` could be anywhere */
    MR_EACH (const char, name, mr_items(mr_split(mr_text(target), '/'))) {
        if (mr_equal(name, "..") ? has_descended || depth-- == 0 : !strcasecmp(name, ".git"))
            return true;
        has_descended |= *name && !mr_equal(name, ".") && !mr_equal(name, "..");
    }
    return *target == '/';
}

static bool is_in_bare_repository(const mr_folder *folder, const char *path)
{
    struct stat status;
    MR_EACH (const char, above, mr_folders_above(path))
        if (mr_folder_stat(folder, mr_format("%s/HEAD", above), &status) &&
            mr_folder_stat(folder, mr_format("%s/refs", above), &status))
            return true;
    return false;
}

static bool has_name(const char *path, const char *name)
{
    return !strcasecmp(basename(path), name);
}

bool mr_guard_reads(const char *path, mr_version version)
{
    return S_ISLNK(version.mode) || has_name(path, "HEAD") || has_name(path, ".gitignore");
}

static int guard_content(const mr_comparison *comparison, mr_file *file)
{
    MR_SCOPE;
    bool is_link = S_ISLNK(file->merged.mode);
    bool is_head = file->merged.mode && has_name(file->path, "HEAD");
    mr_bytes content = {"", 0};
    if (is_link || is_head)
        MR_TRY(mr_blob_read(mr_comparison_blob(comparison, file->merged), PATH_MAX, &content));
    if (is_link && link_leads_out(file->path, content.data))
        file->hazard = "is a link that leads out of the folder";
    else if ((is_head && (is_link || mr_after(content.data, "ref:") ||
                          strspn(content.data, "0123456789abcdefABCDEF") >= 40)) ||
             is_in_bare_repository(comparison->folder, file->path))
        file->hazard = "is part of a git folder, whose settings git would obey";
    return 0;
}

/* Adds a file or folder of the host to `run`, if it lies in the folder. */
static void note_run_path(const mr_folder *folder, const char *path, mr_list *run)
{
    const char *resolved = mr_real_path(path);
    const char *below = mr_after(resolved ? resolved : path, mr_format("%s/", folder->path));
    if (below && *below)
        mr_list_add(run, below);
}

static void note_hooks(const mr_folder *folder, const char *hooks, mr_list *run)
{
    note_run_path(folder, hooks, run);
    /* Husky's hooks only call their namesakes in the folder above. */
    if (has_name(hooks, "_"))
        note_run_path(folder, mr_memdup(hooks, strlen(hooks) - strlen("/_")), run);
    DIR *names = mr_open_folder(AT_FDCWD, mr_format("%s/.", hooks));
    for (const char *name; names && (name = mr_next_name(names));)
        note_run_path(folder, mr_format("%s/%s", hooks, name), run);
}

static void note_setting(const mr_folder *folder, char *setting, mr_list *run)
{
    char *value = strchrnul(setting, '\n');
    if (*value)
        *value++ = '\0';
    MR_EACH (const char, pattern, running_settings) {
        if (fnmatch(pattern, setting, 0) != 0)
            continue;
        for (char *word; (word = strsep(&value, " \t\"'!"));) {
            /* An included file is named from .git, and a program from the top. */
            word += mr_after(word, "../") ? 3 : mr_after(word, "./") ? 2 : 0;
            const char *path =
                *word == '/' ? word : mr_format("%s/%s", folder->repository->top, word);
            struct stat status;
            if (stat(path, &status) == 0 ? S_ISREG(status.st_mode) : strchr(word, '.') != NULL)
                note_run_path(folder, path, run);
        }
    }
}

static int find_what_git_runs(const mr_folder *folder, mr_list *run)
{
    if (!folder->repository)
        return 0;
    const char *hooks;
    mr_list *settings;
    MR_TRY(mr_repository_ask_path(folder->repository, "--git-path", "hooks", &hooks));
    MR_TRY(mr_repository_settings(folder->repository, &settings));
    if (hooks)
        note_hooks(folder, hooks, run);
    MR_EACH (char, setting, mr_items(settings))
        note_setting(folder, setting, run);
    return 0;
}

static ignore_scope *new_scope(mr_list *scopes, const mr_repository *repository, const char *inside,
                               const char *above)
{
    ignore_scope *scope = MR_NEW(ignore_scope);
    *scope = (ignore_scope){repository, inside, above, mr_list_new(), mr_list_new(), mr_list_new()};
    mr_list_add(scopes, scope);
    return scope;
}

static ignore_question *new_question(const char *path, mr_file *file)
{
    ignore_question *question = MR_NEW(ignore_question);
    *question = (ignore_question){path, file};
    return question;
}

static void pose_question(ignore_scope *scope, const char *path, mr_file *file)
{
    mr_list_add(file->merged.mode ? scope->added : scope->deleted,
                new_question(mr_format("%s%s", scope->above, path + strlen(scope->inside)), file));
}

/* Each repository on the way to a file is asked about the next one, and the last about the file. */
static int pose_questions(const mr_folder *folder, mr_list *scopes, mr_table *nested, mr_file *file)
{
    ignore_scope *scope = scopes->items[0];
    MR_EACH (const char, above, mr_folders_above(file->path)) {
        const char *way = mr_format("%s/", above);
        if (!mr_table_get(nested, way)) {
            mr_repository *repository = NULL;
            struct stat status;
            if (mr_folder_stat(folder, mr_format("%s.git", way), &status))
                MR_TRY(mr_repository_at(mr_format("%s/%s", folder->path, way), &repository));
            mr_table_set(nested, way, repository ? new_scope(scopes, repository, way, "") : scope);
        }
        if (mr_table_get(nested, way) != scope)
            pose_question(scope, way, file);
        scope = mr_table_get(nested, way);
    }
    pose_question(scope, file->path, file);
    if (has_name(file->path, ".gitignore"))
        mr_list_add(scope->rules, file);
    return 0;
}

/* A tree that has nothing but the rules, as they are or as the merge would leave them. */
typedef struct {
    const mr_comparison *comparison;
    const ignore_scope *scope;
    const mr_list *questions;
    bool after_merge;
    const char *top;
} rule_tree;

static int lay_out_rule_file(const rule_tree *tree, const char *way)
{
    MR_SCOPE;
    const ignore_scope *scope = tree->scope;
    const char *name = mr_format("%s.gitignore", way), *below = mr_after(name, scope->above);
    const mr_file *file =
        below ? mr_table_get(tree->comparison->by_path, mr_format("%s%s", scope->inside, below))
              : NULL;
    const char *path = mr_format("%s/%s", scope->repository->top, name);
    mr_bytes rules = {0};
    struct stat status;
    if (tree->after_merge && file && file->is_changed && !file->hazard &&
        mr_is_written(tree->comparison, file)) {
        if (S_ISREG(file->merged.mode))
            MR_TRY(
                mr_blob_read(mr_comparison_blob(tree->comparison, file->merged), SIZE_MAX, &rules));
    } else if (lstat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        MR_TRY(mr_read_file(path, RULES_MAX, &rules));
    }
    if (!rules.size)
        return 0;
    MR_TRY(mr_make_folders(mr_format("%s/%s", tree->top, way)));
    return mr_write_file(mr_format("%s/%s", tree->top, name), rules, 0600);
}

static int lay_out_rules(void *arg)
{
    const rule_tree *tree = arg;
    MR_SCOPE;
    mr_table *seen = mr_table_new();
    MR_TRY(mr_remove_tree(tree->top));
    MR_TRY(mr_make_folders(tree->top));
    MR_TRY(lay_out_rule_file(tree, ""));
    MR_EACH (ignore_question, question, mr_items(tree->questions)) {
        MR_SCOPE;
        MR_EACH (const char, above, mr_folders_above(question->path)) {
            if (!mr_table_get(seen, above))
                MR_TRY(lay_out_rule_file(tree, mr_format("%s/", above)));
            mr_table_set(seen, above, question);
        }
    }
    return 0;
}

/* Gives the paths that the rules ignore, each after "./", which keeps git from seeing magic in it.
 */
static int ask_rules(rule_tree tree, mr_table **ignored)
{
    *ignored = mr_table_new();
    if (!tree.questions->count)
        return 0;
    tree.top = mr_disk_cache(tree.comparison->baseline.sandbox, "rules");
    MR_TRY(mr_offload(lay_out_rules, &tree));
    mr_buf *paths = mr_buf_new();
    MR_EACH (const ignore_question, question, mr_items(tree.questions))
        mr_buf_printf(paths, "./%s%c", question->path, 0);
    mr_git_command check = {MOOR_LIST("check-ignore", "--no-index", "-z", "--stdin"),
                            .input = mr_buf_bytes(paths), .yes = &(bool){0}};
    mr_bytes answer;
    MR_TRY(mr_repository_run(&(mr_repository){tree.scope->repository->git_dir, tree.top, tree.top},
                             &check, &answer));
    *ignored = mr_next_names(&answer);
    return 0;
}

static bool is_among(const mr_table *ignored, const ignore_question *question)
{
    MR_SCOPE;
    return mr_table_get(ignored, mr_format("./%s", question->path));
}

static int guard_hidden(rule_tree tree)
{
    MR_SCOPE;
    mr_table *ignored, *tracked = NULL;
    MR_TRY(ask_rules(tree, &ignored));
    MR_EACH (const ignore_question, question, mr_items(tree.questions)) {
        if (!is_among(ignored, question))
            continue;
        if (!tracked) {
            mr_bytes names;
            MR_TRY(mr_repository_ask(tree.scope->repository,
                                     MOOR_LIST("ls-files", "-z", "--full-name"), &names, NULL));
            tracked = mr_next_names(&names);
        }
        size_t size = strlen(question->path);
        if (!mr_table_get(tracked,
                          mr_memdup(question->path, size - (question->path[size - 1] == '/'))))
            question->file->hazard = "is ignored by git, which would hide the change";
    }
    return 0;
}

/* `git add` would then commit such a file. */
static int guard_exposed(const mr_comparison *comparison, const ignore_scope *scope)
{
    mr_bytes names;
    mr_list *questions = mr_list_new();
    MR_TRY(mr_repository_ask(
        scope->repository,
        MOOR_LIST("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--full-name"),
        &names, NULL));
    for (const char *name; *(name = mr_next_field(&names));)
        mr_list_add(questions, new_question(name, NULL));
    mr_table *ignored;
    MR_TRY(ask_rules((rule_tree){comparison, scope, questions, true}, &ignored));
    MR_EACH (const ignore_question, question, mr_items(questions)) {
        if (is_among(ignored, question))
            continue;
        MR_EACH (mr_file, file, mr_items(scope->rules))
            file->hazard = mr_format("would stop git from ignoring your %.200s",
                                     mr_name_escape(question->path));
        break;
    }
    return 0;
}

/* Rules that are held back cannot uncover a new file, so they are seen to first. */
static int guard_scope(const mr_comparison *comparison, const ignore_scope *scope)
{
    if (scope->rules->count)
        MR_TRY(guard_exposed(comparison, scope));
    MR_TRY(guard_hidden((rule_tree){comparison, scope, scope->deleted, false}));
    return guard_hidden((rule_tree){comparison, scope, scope->added, true});
}

int mr_guard_folder(mr_comparison *comparison)
{
    const mr_folder *folder = comparison->folder;
    mr_list *run = mr_list_new(), *scopes = mr_list_new();
    mr_table *nested = mr_table_new();
    new_scope(scopes, folder->rules, "", folder->rules == folder->blank ? "" : folder->prefix);
    MR_TRY(find_what_git_runs(folder, run));
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        if (!mr_is_written(comparison, file))
            continue;
        if (mr_folder_is_home(folder, file->path))
            return mr_fail(MOOR_CONFLICT,
                           "%.200s is in Moorage's own home, which no sandbox may change",
                           mr_name_escape(file->path));
        MR_TRY(guard_content(comparison, file));
        MR_EACH (const char, path, mr_items(run))
            if (mr_paths_overlap(file->path, path))
                file->hazard = "is run by your git, as a hook or from its settings";
        MR_TRY(pose_questions(folder, scopes, nested, file));
    }
    MR_EACH (const ignore_scope, scope, mr_items(scopes))
        MR_TRY(guard_scope(comparison, scope));
    return 0;
}

const char *mr_guard_explain(const mr_comparison *comparison)
{
    enum { MOST_EXPLAINED = 4 };
    mr_list *reasons = mr_list_new(), *others = mr_list_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (file->hazard && reasons->count < MOST_EXPLAINED)
            mr_list_add(reasons, mr_format("%.100s %s.", mr_name_escape(file->path), file->hazard));
        else if (file->hazard)
            mr_list_add(others, file->path);
    }
    if (others->count)
        mr_list_add(reasons, mr_format("The like holds for %s.", mr_name_some(others, 2)));
    return reasons->count ? mr_join(mr_items(reasons), " ") : NULL;
}
