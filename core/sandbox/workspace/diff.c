/*
 * The baseline is a tree in a repository of Moorage's own, outside the workspace, so nothing that
 * the agent does with git changes it.
 */
#include "sandbox/operations.h"
#include "sandbox/workspace/copy.h"
#include "sandbox/workspace/shadow.h"

enum { DIFF_NO_GIT = 90, DIFF_NO_BASELINE = 91 };

static const char origin_script[] =
    "mkdir -p \"$1/info\" && cat >\"$1/info/exclude\" && printf %s \"$2\" >\"$1/prefix\"";

static const char mark_script[] = MR_SHADOW_FUNCTIONS
    "command -v git >/dev/null || exit 0\n"
    "create \"$2\"; shift 3\n"
    "stage '' --force \"$@\"\n"
    "[ ! -f .git/info/exclude ] || cat .git/info/exclude >>\"$GIT_DIR/info/exclude\"\n"
    "git write-tree >\"$GIT_DIR/tree\"\n";

/* Each diff has a repository of its own, which borrows the baseline's objects and file times. */
static const char diff_script[] = MR_SHADOW_FUNCTIONS
    "command -v git >/dev/null || exit 90\n"
    "[ -e \"$2/tree\" ] || [ ! -e \"$2/prefix\" ] || exit 91\n"
    "scratch=$2-$3; trap 'rm -rf \"$scratch\"' EXIT\n"
    "create \"$scratch\"\n"
    "tree=$(git write-tree) prefix=\n"
    "if [ -e \"$2/tree\" ]; then\n"
    "  read -r tree <\"$2/tree\"\n"
    "  echo \"../../${2##*/}/objects\" >\"$scratch/objects/info/alternates\"\n"
    "  for file in index info/exclude; do\n"
    "    [ ! -e \"$2/$file\" ] || cp -p \"$2/$file\" \"$scratch/$file\"\n"
    "  done\n"
    "fi\n"
    "[ ! -e \"$2/prefix\" ] || prefix=$(cat \"$2/prefix\")\n"
    "stage --exclude-standard ''\n"
    "git diff-index --cached --binary --src-prefix=\"a/$prefix\" --dst-prefix=\"b/$prefix\" "
    "$tree\n";

const char *mr_diff_baseline(const mr_sandbox *sandbox)
{
    return mr_sandbox_state(sandbox, "baseline");
}

int mr_diff_note_origin(const mr_sandbox *sandbox, const char *prefix, mr_bytes ignored)
{
    mr_script script = {"recording the copy", origin_script,
                        MOOR_LIST(mr_diff_baseline(sandbox), prefix), ignored};
    mr_bytes output;
    return mr_sandbox_script(sandbox, &script, &output);
}

static int run_in_baseline(const mr_sandbox *sandbox, const char *what, const char *text,
                           const char *const *paths, moor_exec_result *result)
{
    mr_list *args = mr_list_new();
    mr_list_extend(
        args, MOOR_LIST(mr_sandbox_path(sandbox, NULL), mr_diff_baseline(sandbox), mr_random_id()));
    mr_list_extend(args, paths);
    mr_script script = {what, text, mr_items(args)};
    mr_process *process = NULL;
    MR_TRY(mr_sandbox_start_script(sandbox, &script, false, &process));
    MR_TRY(mr_process_finish(process, &(moor_exec_options){0}, result));
    if (result->exit_code == DIFF_NO_GIT)
        return mr_fail(MOOR_UNSUPPORTED, "a diff needs git in the sandbox, and %s has none",
                       sandbox->id);
    if (result->exit_code == DIFF_NO_BASELINE)
        return mr_fail(MOOR_UNSUPPORTED,
                       "a diff needs git in the sandbox from the start, and %s had none when its "
                       "files were copied",
                       sandbox->id);
    return mr_expect_success(result, what);
}

int mr_diff_mark(const mr_sandbox *sandbox, const char *const *paths)
{
    MR_SCOPE;
    moor_exec_result result;
    return run_in_baseline(sandbox, "recording the workspace", mark_script, paths, &result);
}

int mr_sandbox_diff(mr_host *host, const moor_sandbox *self, moor_diff *out)
{
    mr_sandbox *sandbox = NULL;
    MR_TRY(mr_sandbox_load(host, self->id, &sandbox));
    moor_exec_result result;
    MR_TRY(run_in_baseline(sandbox, "comparing the workspace", diff_script, NULL, &result));
    out->patch = result.out;
    out->patch_size = result.out_size;
    return 0;
}
