/* What the provider checks share. Each is an mr_job that takes an mr_trial. */
#ifndef MR_API_CHECKS_PROVIDER_H
#define MR_API_CHECKS_PROVIDER_H

#include "api/checks/checks.h"
#include "guest/scripts_gen.h"

typedef struct {
    mr_client *client;
    const mr_provider *provider;
    moor_sandbox_options options; /* those that the caller chose */
    moor_sandbox sandbox;         /* its id is NULL until it exists */
    mr_sandbox *loaded;           /* afresh for each check */
    mr_job check;                 /* the one that is running */
    mr_arena **arena;             /* outlasts the checks */
} mr_trial;

/* For mr_defer(): destroys its sandbox. */
void mr_trial_release(void *trial);

/* Runs shell text. `options` may be NULL. */
int mr_trial_shell(const mr_trial *trial, const char *text, const moor_exec_options *options,
                   moor_exec_result *result);

/* Runs shell text, and fails the check unless it exits with 0 and prints exactly `expected`. */
int mr_trial_expect(const mr_trial *trial, const char *text, const char *expected);

/* That of mr_sh_checks_unruly_tree. */
int mr_trial_expect_tree_gone(const mr_trial *trial);

int mr_check_timeout(void *trial);
int mr_check_cancel(void *trial);
int mr_check_background_child(void *trial);
int mr_check_concurrency(void *trial);
int mr_check_pause(void *trial);
int mr_check_time_to_live(void *trial);
int mr_check_files(void *trial);
int mr_check_snapshot(void *trial);
int mr_check_journal(void *trial);
int mr_check_journal_kill(void *trial);
int mr_check_manifest(void *trial);
int mr_check_git(void *trial);
int mr_check_process_input(void *trial);
int mr_check_process_signal(void *trial);
int mr_check_terminal(void *trial);
int mr_check_usage(void *trial);
int mr_check_ports(void *trial);
int mr_check_allow_list(void *trial);

#endif
