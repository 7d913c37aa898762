/* The operations of bindings/api/session.api and turn.api. */
#ifndef MR_SESSION_OPERATIONS_H
#define MR_SESSION_OPERATIONS_H

#include "sandbox/client.h"

/* These two are of sandbox.api, but a session's id may name the sandbox. */
int mr_client_create_sandbox(mr_client *client, const moor_sandbox_options *options,
                             moor_sandbox *out);
int mr_client_sandbox(mr_client *client, const char *id, moor_sandbox *out);

int mr_sandbox_create_session(mr_client *client, const moor_sandbox *self,
                              const moor_session_options *options, moor_session *out);
int mr_client_attach(mr_client *client, const char *id, const moor_attach_options *options,
                     moor_session *out);
int mr_client_sessions(mr_client *client, const moor_sessions_options *options,
                       moor_session_info_callback each, void *payload);
int mr_session_describe(mr_client *client, const moor_session *self, moor_session_info *out);
int mr_session_prompt(mr_client *client, const moor_session *self, const char *text,
                      const moor_prompt_options *options, moor_turn *out);
int mr_session_events(mr_client *client, const moor_session *self,
                      const moor_events_options *options, moor_event_callback each, void *payload);
int mr_session_answer(mr_client *client, const moor_session *self, int64_t request,
                      const moor_answer_options *options);
int mr_session_cancel(mr_client *client, const moor_session *self, moor_cancel_result *out);
int mr_session_drive(mr_client *client, const moor_session *self, const char *turn_id,
                     const char *text, const moor_drive_options *options, moor_result *out);
int mr_session_settings(mr_client *client, const moor_session *self, moor_setting_callback each,
                        void *payload);
int mr_session_configure(mr_client *client, const moor_session *self,
                         const moor_configure_options *options);
int mr_session_call(mr_client *client, const moor_session *self, const char *method,
                    const moor_session_call_options *options, moor_call_result *out);
int mr_session_history(mr_client *client, const moor_session *self,
                       const moor_history_options *options, moor_history *out);
int mr_session_restart(mr_client *client, const moor_session *self,
                       const moor_restart_options *options);
int mr_session_fork(mr_client *client, const moor_session *self,
                    const moor_session_fork_options *options, moor_session *out);
int mr_session_delete(mr_client *client, const moor_session *self);
int mr_session_remove(mr_client *client, const moor_session *self,
                      const moor_session_remove_options *options, moor_session_removal *out);
int mr_session_attend(mr_client *client, const moor_session *self);
int mr_session_close(mr_client *client, const moor_session *self);

int mr_turn_events(mr_client *client, const moor_turn *self,
                   const moor_turn_events_options *options, moor_event_callback each,
                   void *payload);
int mr_turn_result(mr_client *client, const moor_turn *self, const moor_result_options *options,
                   moor_result *out);
int mr_turn_cancel(mr_client *client, const moor_turn *self, moor_cancel_result *out);
int mr_turn_peek(mr_client *client, const moor_turn *self, moor_result *out);

#endif
