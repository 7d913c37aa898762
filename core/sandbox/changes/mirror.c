/* Keeping an editor's project and its copy in step: an apply and a refresh that never refuse. */
#include "base/clock.h"
#include "sandbox/changes/outward.h"
#include "sandbox/changes/refresh.h"
#include "sandbox/changes/withheld.h"
#include "sandbox/origin.h"

/* Prompts, and their cancelling, wait behind this, which a sandbox could make last for ever. */
enum { MIRROR_MS = 600000 };

/*
 * A version 1 mirror had a repository on each side. The host's names the last tree that both held,
 * and has what was withheld as rules: a slash, then the path with backslashes to quote it.
 */
static int migrate_mirror(const mr_baseline *baseline)
{
    const mr_sandbox *sandbox = baseline->sandbox;
    mr_bytes tree, rules;
    MR_TRY(mr_disk_read_cache(sandbox, "agreed", &tree));
    if (!tree.size)
        return 0;
    MR_TRY(mr_disk_read_cache(sandbox, "info/exclude", &rules));
    mr_buf *paths = mr_buf_new();
    MR_EACH (const char, rule, mr_items(mr_split(rules, '\n'))) {
        for (const char *at = rule + (*rule == '/'); *at; at++)
            mr_buf_add(paths, at += *at == '\\' && at[1], 1);
        mr_buf_add(paths, "", 1);
    }
    MR_TRY(mr_withheld_save(sandbox, mr_buf_bytes(paths)));
    mr_script script = {"taking over the mirror", mr_sh_changes_adopt_old_mirror,
                        MOOR_LIST(mr_sandbox_state(sandbox, "mirror/objects"), mr_trim(tree))};
    MR_TRY(mr_baseline_run(baseline, &script, NULL));
    return mr_disk_remove_cache(sandbox, "agreed");
}

/* Half of a move would be a deletion. */
static void hold_hazards(mr_comparison *comparison)
{
    mr_table *stranded = mr_table_new();
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        if (file->hazard && file->merged.mode)
            mr_table_set(stranded, file->merged.id, file);
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        file->held = file->hazard || (mr_is_written(comparison, file) && !file->merged.mode &&
                                      mr_table_get(stranded, file->now[MR_FOLDER].id));
}

static int save_clashes(mr_comparison *comparison, mr_list *notes)
{
    mr_comparison clashes = *comparison;
    clashes.changed = mr_list_new();
    mr_merge_find_blocked(comparison);
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        if (file->held || !(file->conflict || file->blocked))
            continue;
        file->merged = file->now[MR_FOLDER];
        mr_list_add(clashes.changed, file);
    }
    if (!clashes.changed->count)
        return 0;
    moor_diff diff;
    mr_version patch = {S_IFREG | 0644};
    MR_TRY(mr_outward_patch(&clashes, true, &diff));
    MR_TRY(mr_comparison_keep(comparison, (mr_bytes){diff.patch, diff.patch_size}, &patch.id));
    mr_file *file =
        mr_comparison_file(comparison, mr_format("moorage-conflict-%.8s.patch", mr_random_id()));
    file->merged = patch;
    mr_list_add(comparison->changed, file);
    mr_list_add(notes, mr_format("Some of the agent's edits clash with yours, which were kept. The "
                                 "agent's are in %s.",
                                 file->path));
    return 0;
}

static int mirror_outward(const mr_baseline *baseline, const mr_folder *folder,
                          const mr_baseline_facts *known, mr_list *notes)
{
    mr_comparison *comparison;
    MR_TRY(mr_outward_compare(baseline, folder, &comparison));
    if (!comparison->changed->count)
        return 0;
    MR_TRY(mr_outward_merge(comparison));
    MR_TRY(mr_outward_guard(comparison));
    hold_hazards(comparison);
    const char *hazards = mr_guard_explain(comparison);
    if (hazards)
        mr_list_add(notes, mr_format("Some of the agent's changes stay in the sandbox. %s To take "
                                     "them, run `moorage apply --force %s`.",
                                     hazards, baseline->sandbox->id));
    MR_TRY(save_clashes(comparison, notes));
    return mr_outward_write(comparison, known, notes);
}

/* Without git the agent's edits could never come out, so it must not begin. */
static int start_mirror(const mr_baseline *baseline)
{
    int code = mr_baseline_run(baseline,
                               &(mr_script){"recording the workspace", mr_sh_changes_mark}, NULL);
    return code == MOOR_UNSUPPORTED ? mr_fail(code, "the sandbox has no git, or had none at first")
                                    : code;
}

int mr_changes_mirror(const mr_mirror *mirror, bool both_ways, mr_list *notes)
{
    const mr_sandbox *sandbox = mirror->sandbox;
    mr_baseline baseline = mr_baseline_of(sandbox);
    bool is_workspace = mr_equal(mirror->inside, baseline.workspace);
    if (!is_workspace)
        baseline = (mr_baseline){sandbox, mirror->inside, mr_sandbox_state(sandbox, "project")};
    mr_baseline_facts known;
    mr_origin origin;
    mr_folder *folder;
    mr_deadline(mr_now() + MIRROR_MS);
    MR_TRY(mr_baseline_lock(sandbox));
    MR_TRY(migrate_mirror(&baseline));
    MR_TRY(mr_baseline_recall(&baseline, &known));
    MR_TRY(mr_folder_open(sandbox->client, mirror->folder, &folder));

    /* Until the first prompt, nothing in the sandbox is the agent's work. */
    if (known.has_bases)
        MR_TRY(mirror_outward(&baseline, folder, &known, notes));
    else if (both_ways)
        MR_TRY(start_mirror(&baseline));
    if (!both_ways)
        return 0;
    MR_TRY(mr_origin_load(sandbox, &origin));
    mr_refresh refresh = {&baseline, folder, is_workspace ? origin.include : NULL,
                          .is_mirror = true};
    return mr_refresh_run(&refresh, &(moor_merge_result){0});
}
