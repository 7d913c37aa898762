/* A sandbox in use: its record, its provider, and commands in it. */
#ifndef MR_SANDBOX_SANDBOX_H
#define MR_SANDBOX_SANDBOX_H

#include "guest/script.h"
#include "sandbox/client.h"
#include "store/record.h"

typedef struct {
    moor_sandbox_status status;
    const moor_sandbox_layout *layout;
    const moor_mount *const *mounts;
    const char *const *env;
    const char *const *secret_names;
    const char *key;
    const char *key_id; /* of the key's record */
    const char *tenant;
    int64_t created;
    const char *const *labels;
    double ttl, idle_pause; /* as at its creation: its provider knows when it expires */
    moor_expiry on_expiry;
    const char *image;
    int64_t memory, max_processes;
    double cpus;
    const char *const *allow_hosts;
    bool network_chosen; /* so nothing is added to the list for an agent */
    const char *site;
    const char *const *provider_options; /* only the lasting ones */
    const char *reverting;               /* the snapshot whose files are being put back, or NULL */
    bool has_next_hosts; /* its list is being replaced, so either may be in force: see network.h */
    const char *const *next_hosts;
} mr_sandbox_record;

/* Which sandbox has a key. */
typedef struct {
    const char *sandbox;
} mr_key_record;

extern const mr_record_kind mr_sandbox_kind, mr_key_kind;

typedef struct mr_sandbox {
    mr_client *client;
    const char *id; /* provider/id */
    mr_box box;
    mr_sandbox_record record;
    int64_t version;
    int64_t next_touch;         /* for mr_sandbox_touch() */
    const char *const *as_user; /* goes before each script; see mr_command_as() */
} mr_sandbox;

/* In the current scope. mr_sandbox_find() also gives one whose set-up has not ended. */
int mr_sandbox_load(mr_client *client, const char *id, mr_sandbox **out);
int mr_sandbox_find(mr_client *client, const char *id, mr_sandbox **out);

/* MOOR_CONFLICT if another host has changed the record since it was loaded. */
int mr_sandbox_save_record(mr_sandbox *sandbox);

/* Loads it, has `change` alter its record, and saves that; again, if another host came between. */
int mr_sandbox_amend(mr_client *client, const char *id,
                     int (*change)(mr_sandbox *sandbox, const void *arg), const void *arg);

/* The same by mr_sandbox_find(), for the work that loading would try to finish. */
int mr_sandbox_amend_as_found(mr_client *client, const char *id,
                              int (*change)(mr_sandbox *sandbox, const void *arg), const void *arg);

/* The lease that its creator holds for as long as its record says `creating`. */
const char *mr_creation_lease(const char *id);

/* For one that exists, in place of making one with these options: see identity.h. */
int mr_sandbox_reuse(mr_client *client, const char *id, const moor_sandbox_options *options);

/* Its key no longer finds it. */
int mr_sandbox_drop_key(mr_client *client, const char *id);

/* Destroys it, and deletes its records. */
int mr_sandbox_remove(const mr_sandbox *sandbox);

/* Only deletes its records, and leaves the rest to the reaper. */
int mr_sandbox_erase(const mr_sandbox *sandbox);

/* An absolute path in the sandbox: `path` itself, or that in the workspace. NULL is the workspace.
 */
const char *mr_sandbox_path(const mr_sandbox *sandbox, const char *path);

/* The path of one of Moorage's own files in the sandbox. */
const char *mr_sandbox_state(const mr_sandbox *sandbox, const char *name);

/* What kill_tree takes (see guest/sh/lib/tree.sh) to end every command of the user's. */
const char *mr_sandbox_mark(const mr_sandbox *sandbox);

/* A user's command: with the sandbox's variables and secrets, by default in its workspace. */
const mr_command *mr_sandbox_command(const mr_sandbox *sandbox, const mr_command *command);

/* Runs such a command to its end. */
int mr_sandbox_run(const mr_sandbox *sandbox, const char *const *argv,
                   const moor_exec_options *options, moor_exec_result *result);

/* The same for a command as it stands, without the sandbox's variables and secrets. */
int mr_sandbox_run_bare(const mr_sandbox *sandbox, mr_command command,
                        const moor_exec_options *options, moor_exec_result *result);

/* As mr_script_run(), as the user that `as_user` names. */
int mr_sandbox_script(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *output);

/* Likewise starts a script that is `on_files` and has a stream of input or output. */
int mr_sandbox_stream(const mr_sandbox *sandbox, mr_script script, bool has_input,
                      mr_script_stream **out);

#endif
