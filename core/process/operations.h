/* The operations of bindings/api/process.api, journal.api and kernel.api. */
#ifndef MR_PROCESS_OPERATIONS_H
#define MR_PROCESS_OPERATIONS_H

#include "sandbox/client.h"

int mr_sandbox_spawn_process(mr_client *client, const moor_sandbox *self, const char *const *argv,
                             const moor_spawn_options *options, moor_process *out);
int mr_process_describe(mr_client *client, const moor_process *self, moor_process_info *out);
int mr_sandbox_process(mr_client *client, const moor_sandbox *self, const char *id,
                       moor_process *out);
int mr_sandbox_processes(mr_client *client, const moor_sandbox *self,
                         moor_process_info_callback each, void *payload);
int mr_process_output(mr_client *client, const moor_process *self,
                      const moor_output_options *options, moor_output_chunk_callback each,
                      void *payload);
int mr_process_wait(mr_client *client, const moor_process *self, moor_process_info *out);
int mr_process_poll(mr_client *client, const moor_process *self, const moor_poll_options *options,
                    moor_process_update *out);
int mr_process_remove(mr_client *client, const moor_process *self);
int mr_process_write(mr_client *client, const moor_process *self, const char *data,
                     size_t data_size);
int mr_process_close_input(mr_client *client, const moor_process *self);
int mr_process_signal(mr_client *client, const moor_process *self, const char *name);
int mr_process_resize(mr_client *client, const moor_process *self, int64_t columns, int64_t rows);
int mr_sandbox_usage(mr_client *client, const moor_sandbox *self, moor_resource_usage *out);
int mr_sandbox_start_journal(mr_client *client, const moor_sandbox *self, const char *id,
                             const char *const *argv, const moor_start_journal_options *options,
                             moor_journal_run *out);
int mr_sandbox_journal(mr_client *client, const moor_sandbox *self, const char *id,
                       const moor_journal_options *options, moor_journal_run *out);
int mr_journal_run_follow(mr_client *client, const moor_journal_run *self,
                          const moor_follow_options *options, moor_output_chunk_callback each,
                          void *payload);
int mr_journal_run_describe(mr_client *client, const moor_journal_run *self,
                            moor_journal_info *out);
int mr_journal_run_remove(mr_client *client, const moor_journal_run *self);
int mr_sandbox_prune_journals(mr_client *client, const moor_sandbox *self,
                              const moor_prune_journals_options *options, moor_pruned *out);

int mr_sandbox_run_code(mr_client *client, const moor_sandbox *self, moor_language language,
                        const char *code, const moor_run_code_options *options,
                        moor_code_result *out);
int mr_sandbox_reset_kernel(mr_client *client, const moor_sandbox *self, moor_language language,
                            const moor_reset_kernel_options *options);

#endif
