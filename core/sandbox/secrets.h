/*
 * Secrets travel by stdin into an owner-only file in the sandbox, which commands source. The store
 * has only their names, so any host that needs to mask them reads the sandbox's copy.
 */
#ifndef MR_SANDBOX_SECRETS_H
#define MR_SANDBOX_SECRETS_H

#include "io/stream.h"
#include "sandbox/mask.h"
#include "sandbox/sandbox.h"

/* The file that is for every command. */
#define MR_SANDBOX_SECRETS "sandbox"

/* Values that a fork's source or a deleted session left in files. They are only masked. */
#define MR_INHERITED_SECRETS "inherited"

/* Fails unless every name in the map can be a shell's variable. */
int mr_check_variables(const char *const *map, const char *field);

const char *const *mr_map_names(const char *const *map);

/* Tells of each value that is too short to mask, unless its name is among those already `told`. */
int mr_secrets_report_short(const char *const *secrets, const char *const *told,
                            const mr_progress *progress);

const char *mr_secrets_path(const mr_sandbox *sandbox, const char *file);
int mr_secrets_save(const mr_sandbox *sandbox, const char *file, const char *const *secrets);

/* Also keeps the values that it replaces, to be masked still: programs and files may have them. */
int mr_secrets_replace(const mr_sandbox *sandbox, const char *file, const char *const *secrets);

/* Adds to those in the file; a new value comes before an old one. */
int mr_secrets_add(const mr_sandbox *sandbox, const char *file, const char *const *secrets);

/* Writes a small file of Moorage's own, for its owner alone, whole or not at all. */
int mr_sandbox_save(const mr_sandbox *sandbox, const char *what, const char *path, mr_bytes text);

/* Adds the sandbox's copy of these secrets to a list, as NAME=value. */
int mr_secrets_load(const mr_sandbox *sandbox, const char *file, const char *const *names,
                    mr_list *secrets);

/* Every value in the files whose names start so, as NAME=value, even one that has been replaced. */
int mr_secrets_load_all(const mr_sandbox *sandbox, const char *prefix, const char *const **out);

/* Copies one file of secrets, through the host's memory. One that is missing arrives empty. */
int mr_secrets_copy(const mr_sandbox *from, const char *from_file, const mr_sandbox *to,
                    const char *to_file);

/* How many times any have been saved in it, or -1 if it is from before they were counted. */
int mr_secrets_count_saved(const mr_sandbox *sandbox, int64_t *count);

/* Adds every secret that it holds. Any of its sessions can read what another has written. */
int mr_mask_load_all(mr_mask *mask, const mr_sandbox *sandbox);

/* The same, unless the store says that it has none, as most have: asking it takes a command. */
int mr_mask_load(mr_mask *mask, const mr_sandbox *sandbox);

/* An offline sandbox cannot list its files of secrets, so this adds one of them. */
int mr_mask_load_offline(mr_mask *mask, const mr_sandbox *sandbox, const char *file);

/* find_secrets.c */

/* Has `heir` go on masking those in its files, of `sandbox`'s secrets whose file starts so. */
int mr_secrets_inherit(const mr_sandbox *heir, const mr_sandbox *sandbox, const char *prefix);

/*
 * Gives the name of a secret that is in this pack of git's, or NULL. A short one does not count if
 * the history that came from outside the sandbox has it too.
 */
int mr_secrets_find_packed(const mr_sandbox *sandbox, const mr_mask *mask, const char *pack,
                           const char **name);

/* Reads until it finds a secret, and gives its variable's name, or else NULL. */
int mr_mask_search(const mr_mask *mask, mr_source source, const char **name);

#endif
