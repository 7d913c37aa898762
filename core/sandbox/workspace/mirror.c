/*
 * Each side has a repository of Moorage's own, and the host notes the id of the last tree that both
 * hold. Changes since then travel as patches. On the host only `git apply` writes, which stays in
 * the folder, follows no link and leaves .git alone. A step that was cut short is safe to repeat.
 */
#include "sandbox/workspace/mirror.h"

#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/workspace/shadow.h"

#define EMPTY_TREE "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

/* Prompts, and their cancelling, wait behind a step, which a sandbox could make last for ever. */
enum { MIRROR_STEP_SECONDS = 600 };

/*
 * $1 is the folder, and $2 its side's repository. A step that was killed leaves git's locks there.
 *
 * `look TREE` stages the folder; what TREE holds stays tracked. `advance TREE` gives the tree that
 * $patch makes of that one. `agree` notes a tree as held by both sides.
 */
#define MIRROR_FUNCTIONS                                                                           \
    MR_SHADOW_FUNCTIONS                                                                            \
    "mkdir -p \"$2\"; rm -f \"$2\"/*.lock; create \"$2\"; patch=$GIT_DIR/patch\n"                  \
    "look() { git read-tree --reset $1; stage --exclude-standard ''; }\n"                          \
    "changes() { git diff-index --cached --binary $1; }\n"                                         \
    "apply() { git apply --whitespace=nowarn \"$@\"; }\n"                                          \
    "advance() (\n"                                                                                \
    "  export GIT_INDEX_FILE=\"$GIT_DIR/spare\"; git read-tree $1 &&\n"                            \
    "  { [ ! -s \"$patch\" ] || apply --cached \"$patch\"; } && git write-tree\n"                  \
    ")\n"                                                                                          \
    "agree() { echo $1 >\"$GIT_DIR/next\"; mv \"$GIT_DIR/next\" \"$GIT_DIR/agreed\"; }\n"

/*
 * What the user's git has ever ignored is never sent, even if the agent edits .gitignore. The rules
 * of the user's own settings and of the folders above are known only to the user's repository.
 * While looking for that, git must not obey a bare one that the agent has laid out in the folder.
 */
#define HOST_FUNCTIONS                                                                             \
    "ignored() {\n"                                                                                \
    "  set -- git -c safe.bareRepository=explicit -c core.fsmonitor=\n"                            \
    "  \"$@\" ls-files -zoi --exclude-standard --directory |\n"                                    \
    "    \"$@\" check-ignore -z --stdin | tr '\\0' '\\n'\n"                                        \
    "}\n"                                                                                          \
    "hidden=$(cd \"$1\" && ignored 2>/dev/null)\n" MIRROR_FUNCTIONS                                \
    "withheld=$GIT_DIR/info/exclude; : >>\"$withheld\"\n"                                          \
    "[ -n \"$hidden\" ] || hidden=$(ignored)\n"                                                    \
    "printf '%s\\n' \"$hidden\" | sed '/^$/d; s/[][*?\\\\ ]/\\\\&/g; s|^|/|' |\n"                  \
    "  LC_ALL=C sort -u -o \"$withheld\" - \"$withheld\"\n"                                        \
    "look_here() {\n"                                                                              \
    "  look $1; git ls-files -zci -X \"$withheld\" >\"$GIT_DIR/unsent\"\n"                         \
    "  xargs -0 -r git reset -q $1 -- <\"$GIT_DIR/unsent\"\n"                                      \
    "}\n"

/* Prints the tree to start from: the agreed one, or else the folder's, in case the copy is alike.
 */
static const char mirror_start_script[] = HOST_FUNCTIONS
    "cat \"$GIT_DIR/agreed\" 2>/dev/null || { look_here " EMPTY_TREE "; git write-tree; }";

/* TREE. Prints the tree that its patch starts from, and the patch. */
static const char mirror_offer_script[] =
    "command -v git >/dev/null || { echo 'the sandbox has no git' >&2; exit 1; }\n" MIRROR_FUNCTIONS
    "from=$3; git cat-file -e $from 2>/dev/null || { look " EMPTY_TREE
    "; git write-tree; } >&2\n"
    "git cat-file -e $from 2>/dev/null || from=" EMPTY_TREE
    "\n"
    "look $from; git write-tree >/dev/null; echo $from; changes $from";

/* TREE NAME. A patch is taken file by file if need be; it prints NAME if any part had to go there.
 */
static const char mirror_take_script[] = MIRROR_FUNCTIONS
    "cat >\"$patch\"; tree=$(advance $3)\n"
    "take() { apply \"$1\" 2>/dev/null || apply -R --check \"$1\" 2>/dev/null; }\n"
    "if [ -s \"$patch\" ] && [ -e \"$GIT_DIR/agreed\" ] && ! take \"$patch\"; then\n"
    "  git diff-tree -r -z --name-only $3 $tree >\"$patch.names\"\n"
    "  xargs -0 sh -ec 'from=$1 to=$2 patch=$3; shift 3; for name; do\n"
    "    git --literal-pathspecs diff-tree -r -p --binary $from $to -- \"$name\" >\"$patch\"\n"
    "    git apply --whitespace=nowarn \"$patch\" 2>/dev/null ||\n"
    "      git apply -R --check \"$patch\" 2>/dev/null || cat \"$patch\" >>\"$0\"\n"
    "  done' \"$4\" $3 $tree \"$patch\" <\"$patch.names\"\n"
    "  [ ! -e \"$4\" ] || printf %s \"$4\"\n"
    "fi\n"
    "agree $tree";

/* Prints the agreed tree, the folder's, and the patch between them. */
static const char mirror_send_script[] = HOST_FUNCTIONS
    "read -r from <\"$GIT_DIR/agreed\"; look_here $from\n"
    "echo $from; git write-tree; changes $from";

static const char mirror_receive_script[] =
    MIRROR_FUNCTIONS "cat >\"$patch\"; advance $3 >/dev/null; apply \"$patch\"";

static const char mirror_agree_script[] = MIRROR_FUNCTIONS "agree $3";

static char *mirror_repository(const mr_sandbox *sandbox)
{
    return mr_format("%s/mirrors/%s", sandbox->host->home, sandbox->box.id);
}

/* `*output` is both the script's input and what it printed. */
static int run_mirror_script(const mr_mirror *mirror, bool inside, const char *script,
                             const char *const *more, mr_bytes *output)
{
    const mr_sandbox *sandbox = mirror->sandbox;
    mr_list *argv = mr_list_new();
    mr_list_extend(argv, MOOR_LIST("sh", "-c", script, "sh"));
    mr_list_add(argv, inside ? mirror->inside : mirror->folder);
    mr_list_add(argv, inside ? mr_sandbox_state(sandbox, "mirror") : mirror_repository(sandbox));
    mr_list_extend(argv, more);
    moor_exec_options options = {
        .input = output->data, .input_size = output->size, .timeout = MIRROR_STEP_SECONDS};
    moor_exec_result result = {0};
    MR_TRY(inside ? mr_sandbox_run(sandbox, mr_items(argv), &options, &result)
                  : mr_child_run(mr_items(argv), &options, &result));
    *output = (mr_bytes){result.out, result.out_size};
    const char *what = inside ? "git in the sandbox" : "git";
    if (result.timed_out)
        return mr_fail(MOOR_UNAVAILABLE, "%s took more than %d s", what, MIRROR_STEP_SECONDS);
    return mr_expect_success(&result, what);
}

/* Takes the line with a tree's id from the start of a script's output. */
static int take_tree(mr_bytes *output, const char **tree)
{
    size_t size = strlen(EMPTY_TREE);
    if (output->size <= size || strspn(output->data, "0123456789abcdef") != size)
        return mr_fail(MOOR_COMMAND, "git printed something unexpected");
    *tree = mr_memdup(output->data, size);
    *output = (mr_bytes){output->data + size + 1, output->size - size - 1};
    return 0;
}

static int pull_changes(mr_mirror *mirror, bool is_first)
{
    const char *tree = NULL, *from = NULL;
    mr_bytes data = {0};
    MR_TRY(run_mirror_script(mirror, false, mirror_start_script, NULL, &data));
    MR_TRY(take_tree(&data, &tree));
    MR_TRY(run_mirror_script(mirror, true, mirror_offer_script, MOOR_LIST(tree), &data));
    MR_TRY(take_tree(&data, &from));
    if (!data.size && !is_first && mr_equal(from, tree))
        return 0;
    const char *name = mr_format("moorage-conflict-%.8s.patch", mr_random_id());
    MR_TRY(run_mirror_script(mirror, false, mirror_take_script, MOOR_LIST(from, name), &data));
    mirror->conflicts = data.size ? name : NULL;
    return 0;
}

static int push_changes(const mr_mirror *mirror)
{
    const char *from = NULL, *to = NULL;
    mr_bytes data = {0}, none = {0};
    MR_TRY(run_mirror_script(mirror, false, mirror_send_script, NULL, &data));
    MR_TRY(take_tree(&data, &from));
    MR_TRY(take_tree(&data, &to));
    if (!data.size)
        return 0;
    MR_TRY(run_mirror_script(mirror, true, mirror_receive_script, MOOR_LIST(from), &data));
    return run_mirror_script(mirror, false, mirror_agree_script, MOOR_LIST(to), &none);
}

int mr_mirror_sync(mr_mirror *mirror, bool both_ways)
{
    const char *repository = mirror_repository(mirror->sandbox);
    bool is_first = access(mr_format("%s/agreed", repository), F_OK) < 0;
    if (is_first && !both_ways)
        return 0;
    MR_TRY(mr_make_folders(repository));
    MR_TRY(pull_changes(mirror, is_first));
    return both_ways ? push_changes(mirror) : 0;
}

static int remove_mirror(void *repository)
{
    return mr_remove_tree(repository);
}

int mr_mirror_forget(const mr_sandbox *sandbox)
{
    char *repository = mirror_repository(sandbox);
    return access(repository, F_OK) < 0 ? 0 : mr_offload(remove_mirror, repository);
}
