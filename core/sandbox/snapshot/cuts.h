/*
 * A snapshot has `*` over each byte of a secret, and a list of these cuts, from which the same
 * secrets put every byte back. Each entry is three texts, numbered in order through the archive:
 * its name, its link's target and its content. A cut is a line "TEXT OFFSET SECRET" of numbers.
 */
#ifndef MR_SANDBOX_SNAPSHOT_CUTS_H
#define MR_SANDBOX_SNAPSHOT_CUTS_H

#include "archive/tar.h"
#include "sandbox/secrets.h"

enum { MR_CUTS_MAX = 64 << 20 };

/* cut_secrets.c */

typedef struct {
    const mr_mask *mask;
    mr_list *used; /* the mr_secret that each number stands for */
    mr_buf *lines;
    int64_t texts;
} mr_secret_remover;

/* Changes the entry and its content, in the current scope. */
int mr_cut_entry(mr_secret_remover *remover, mr_tar_entry *entry, mr_source *content);

/* A JSON array that says, for each secret that was cut, its name and how to know it again. */
const char *mr_cuts_describe(const mr_secret_remover *remover, const char *snapshot);

/* A few bits of a hash of the whole value: enough to catch a wrong one, too few to find it. */
const char *mr_secret_check(const char *snapshot, const mr_secret *secret);

/*
 * Even uncompressed, a git object is in zlib's blocks, and a block can end inside a secret. So in
 * those entries the blocks' headers are passed over, and offsets do not count them.
 */
typedef struct {
    int64_t left; /* of the block's data */
    unsigned char header[5];
    int header_size; /* negative within zlib's own header */
    bool is_last;
} mr_blocks;

enum { MR_BLOCK_LAST = 1, MR_BLOCK_COMPRESSED = 6 }; /* in the first byte of a header */

mr_blocks mr_blocks_of(const mr_tar_entry *entry);

/* Goes past as many of these bytes as are of one kind, and `most` at most if they are data. */
size_t mr_blocks_pass(mr_blocks *blocks, mr_bytes bytes, size_t most, bool *is_data);

/* git_object.c */

/* Whether it is one of a repository's loose objects, each of which is a zlib stream. */
bool mr_is_git_object(const mr_tar_entry *entry);

/* If its compression hides a secret, makes it the same object without any, for the current scope.
 */
int mr_expose_secrets(const mr_mask *mask, mr_tar_entry *entry, mr_source *content);

/* restore_secrets.c */

typedef struct mr_secret_restorer mr_secret_restorer;

/* In the current scope. MOOR_INVALID, with their names, if the sandbox lacks any of the secrets. */
int mr_secret_restorer_new(const mr_sandbox *sandbox, const char *snapshot, const mr_json *secrets,
                           const char *lines, mr_secret_restorer **out);

/* Undoes mr_cut_entry(), for each entry in turn. */
int mr_restore_secrets(mr_secret_restorer *restorer, mr_tar_entry *entry, mr_source *content);

#endif
