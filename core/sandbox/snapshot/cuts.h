/*
 * A snapshot has `*` over each byte of a secret, and a list of these cuts, from which the same
 * secrets put every byte back. An entry is three texts, numbered from 0: its name, its link's
 * target and its content. Each of its cuts is a line "TEXT OFFSET SECRET" of numbers.
 */
#ifndef MR_SANDBOX_SNAPSHOT_CUTS_H
#define MR_SANDBOX_SNAPSHOT_CUTS_H

#include "archive/tar.h"
#include "sandbox/secrets.h"

enum { MR_CUTS_MAX = 64 << 20 };
enum { MR_CUT_NAME, MR_CUT_TARGET, MR_CUT_CONTENT };

/* cut_secrets.c */

typedef struct {
    const mr_mask *mask;
    mr_list *used; /* the mr_secret that each number stands for */
    mr_buf *lines; /* the cuts of the last entry */
} mr_secret_remover;

/* Changes the entry and its content, in the current scope. */
int mr_cut_entry(mr_secret_remover *remover, mr_tar_entry *entry, mr_source *content);

/* The same for one that has no content. */
int mr_cut_names(mr_secret_remover *remover, mr_tar_entry *entry);

/* Sets `is_needed`, which has `count` places, for each secret that these cuts name. */
void mr_cuts_mark_needed(const char *lines, bool *is_needed, size_t count);

/* A JSON array that says, for each of those secrets, its name and how to know it again. */
const char *mr_cuts_describe(const mr_list *used, const bool *is_needed, const char *salt);

/* A few bits of a hash of the whole value: enough to catch a wrong one, too few to find it. */
const char *mr_secret_check(const char *salt, const mr_secret *secret);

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

/*
 * If its compression hides a secret, makes it the same object without any, for the current scope.
 * One that is too large for that fails as it is read, with MOOR_CONFLICT.
 */
int mr_expose_secrets(const mr_mask *mask, mr_tar_entry *entry, mr_source *content);

/* restore_secrets.c */

/*
 * The sandbox's mr_secret for each that mr_cuts_describe() told of, in the current scope. An empty
 * one leaves its cuts as they are. MOOR_INVALID, with their names, if it lacks any that is needed.
 */
int mr_cuts_find_secrets(const mr_sandbox *sandbox, const char *snapshot, const char *described,
                         const char *salt, mr_list **secrets);

/* Undoes mr_cut_entry(), in the current scope. `content` may be NULL. */
int mr_restore_secrets(const mr_list *secrets, const char *lines, mr_tar_entry *entry,
                       mr_source *content);

#endif
