/* The operations of bindings/api/changes.api, which must mind the turns in their sandbox. */
#ifndef MR_SESSION_CHANGES_H
#define MR_SESSION_CHANGES_H

#include "session/session.h"

int mr_sandbox_diff(mr_client *client, const moor_sandbox *self, const moor_diff_options *options,
                    moor_diff *out);
int mr_sandbox_apply_changes(mr_client *client, const moor_sandbox *self,
                             const moor_apply_changes_options *options, moor_merge_result *out);
int mr_sandbox_refresh(mr_client *client, const moor_sandbox *self,
                       const moor_refresh_options *options, moor_merge_result *out);

/*
 * Readies the workspace for a prompt, unless its turn is known. With `may_wait`, a refresh that has
 * something to bring waits for the session's own turns to end.
 */
int mr_session_prepare_workspace(mr_session *session, const moor_prompt_options *options,
                                 bool may_wait);

#endif
