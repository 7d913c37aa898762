/* The commands, by the file that holds them, and what those files share. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "command.h"

/* run.c */
int run_command(moor_client *client, const arguments *args);
int drive_command(moor_client *client, const arguments *args);
int attend_command(moor_client *client, const arguments *args);
int attach_command(moor_client *client, const arguments *args);

/* session.c */
int events_command(moor_client *client, const arguments *args);
int sessions_command(moor_client *client, const arguments *args);
int sessions_rm_command(moor_client *client, const arguments *args);
int answer_command(moor_client *client, const arguments *args);
int cancel_command(moor_client *client, const arguments *args);

/* Those of --rule, or NULL. */
const moor_rule *const *rules_from(const arguments *args);
/* Attaches under the policy that the options give. */
moor_error *attach_with_policy(moor_client *client, const arguments *args, const char *id,
                               moor_session **session);
/* The same, and describes it. The caller frees both. */
moor_error *attach_session(moor_client *client, const arguments *args, const char *id,
                           moor_session **session, moor_session_info **info);

/* Whether its sandbox is known to be a copy of a folder. */
bool has_folder(moor_session *session);

/* rm.c */
int rm_command(moor_client *client, const arguments *args);

/* conversation.c */
int history_command(moor_client *client, const arguments *args);
int settings_command(moor_client *client, const arguments *args);
int fork_command(moor_client *client, const arguments *args);
int restart_command(moor_client *client, const arguments *args);

/* Applies --model and the like, if any was given. */
moor_error *configure_session(moor_session *session, const arguments *args);

/* sandbox.c */
int sandbox_create_command(moor_client *client, const arguments *args);
int sandbox_ls_command(moor_client *client, const arguments *args);
int sandbox_rm_command(moor_client *client, const arguments *args);
moor_error *destroy_if_unchanged(moor_sandbox *sandbox, const arguments *args);
int sandbox_forget_command(moor_client *client, const arguments *args);

/* NAME=value for each --secret. */
const char *const *secrets_from(const arguments *args);
moor_sandbox_options sandbox_options_from(const arguments *args);

/* Acts on each sandbox that the operands name, and returns the exit code. */
int for_each_sandbox(moor_client *client, const arguments *args,
                     moor_error *(*act)(moor_sandbox *sandbox, const arguments *args));

/* lifecycle.c */
int sandbox_pause_command(moor_client *client, const arguments *args);
int sandbox_resume_command(moor_client *client, const arguments *args);
int sandbox_extend_command(moor_client *client, const arguments *args);
int sandbox_label_command(moor_client *client, const arguments *args);
int providers_command(moor_client *client, const arguments *args);
void add_life_options(const arguments *args, moor_sandbox_options *wanted);

/* exec.c */
int exec_command(moor_client *client, const arguments *args);

/* Writes the chunk to its stream. If it cannot, it stops the call and leaves errno in `*failure`.
 */
int pass_chunk(const moor_output_chunk *chunk, void *failure);

/* As conclude(), for a call that passed output on. */
int conclude_passing(const arguments *args, moor_error *error, int write_failure);

/* What to exit with for a process that has ended. Complains of one that was lost. */
int exit_code_of(moor_process_status status, int64_t exit_code);

/* shell.c */
int shell_command(moor_client *client, const arguments *args);
int tui_command(moor_client *client, const arguments *args);

/* process.c */
int ps_command(moor_client *client, const arguments *args);
int ps_rm_command(moor_client *client, const arguments *args);
int sandbox_usage_command(moor_client *client, const arguments *args);

const char *describe_status(moor_process_status status, int64_t exit_code);

/* Runs `act` on the sandbox that the first operand names, and concludes. */
typedef moor_error *(*sandbox_action)(moor_sandbox *sandbox, const arguments *args);
int act_on_sandbox(moor_client *client, const arguments *args, sandbox_action act);

/* journal.c */
int journal_start_command(moor_client *client, const arguments *args);
int journal_follow_command(moor_client *client, const arguments *args);
int journal_status_command(moor_client *client, const arguments *args);
int journal_prune_command(moor_client *client, const arguments *args);

/* snapshot.c */
int sandbox_snapshot_command(moor_client *client, const arguments *args);
int sandbox_revert_command(moor_client *client, const arguments *args);
int sandbox_fork_command(moor_client *client, const arguments *args);
int snapshots_command(moor_client *client, const arguments *args);
int snapshots_rm_command(moor_client *client, const arguments *args);

/* cp.c */
int cp_command(moor_client *client, const arguments *args);

/* changes.c */
int diff_command(moor_client *client, const arguments *args);
int apply_command(moor_client *client, const arguments *args);
int refresh_command(moor_client *client, const arguments *args);

/* network.c */
int network_command(moor_client *client, const arguments *args);
int network_allow_command(moor_client *client, const arguments *args);
int network_set_command(moor_client *client, const arguments *args);
int network_refusals_command(moor_client *client, const arguments *args);
int expose_command(moor_client *client, const arguments *args);
int unexpose_command(moor_client *client, const arguments *args);
int ports_command(moor_client *client, const arguments *args);

/* One for each --outside-key. */
const moor_outside_key *const *keys_from(const arguments *args);

/* observe.c */
int inspect_command(moor_client *client, const arguments *args);
int trace_command(moor_client *client, const arguments *args);

/* agents.c */
int agents_command(moor_client *client, const arguments *args);
int agents_install_command(moor_client *client, const arguments *args);
int agents_add_command(moor_client *client, const arguments *args);

/* Says which parts of its profile the session's agent cannot honour, if one was given. */
moor_error *report_unsupported(moor_session *session, const arguments *args);

/* serve.c */
int mcp_command(moor_client *client, const arguments *args);
int acp_command(moor_client *client, const arguments *args);

/* call.c */
int call_command(moor_client *client, const arguments *args);
int calls_command(moor_client *client, const arguments *args);

/* reap.c */
int reap_command(moor_client *client, const arguments *args);

/* completion.c */
int completion_command(moor_client *client, const arguments *args);
int complete_command(moor_client *client, const arguments *args);

/* doctor.c */
int doctor_command(moor_client *client, const arguments *args);

#endif
