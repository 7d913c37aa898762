/* Finding the values of secrets in text, and hiding them. Nothing here does I/O. */
#ifndef MR_SANDBOX_MASK_H
#define MR_SANDBOX_MASK_H

#include "base/json.h"
#include "base/table.h"

#define MR_SECRET_MARK "[secret]"

enum {
    MR_SHORTEST_SECRET = 6, /* shorter values would turn up in any text */
    MR_LONG_SECRET = 12,    /* text that holds this much of one is no coincidence */
    MR_SHORTEST_TOKEN = 24, /* longer than any word of a protocol */
};

/*
 * A variable's value, or a part of one: a token in a login file, or a line of a private key. Or
 * either of these as it is written in a string of JSON.
 */
typedef struct {
    const char *name; /* the variable's */
    mr_bytes value;
    const char *entry; /* NAME=value, whole */
    int64_t part;      /* counts that value's parts from 1; 0 is the whole. Snapshots store it. */
} mr_secret;

typedef struct {
    mr_list *secrets; /* of mr_secret, longest first */
    mr_table *known;  /* the same, by value */
    size_t escaped;   /* how many of them are JSON's spelling of another */
} mr_mask;

/* In the current scope, for the values in a map (or NULL). */
mr_mask *mr_mask_new(const char *const *secrets);
void mr_mask_add(mr_mask *mask, const char *const *secrets);

/* Without JSON's spellings, for making the ids that were made before those were masked. */
const mr_mask *mr_mask_literal(const mr_mask *mask);

/* MOOR_LIMIT if it was given more than it can hold. */
int mr_mask_check(const mr_mask *mask);

/* Its place in the list, to which it is added if it is new. */
size_t mr_secret_number(mr_list *secrets, const mr_secret *secret);

/* Where a secret is in a text. Without one, `start` and `end` are the text's size. */
typedef struct {
    const mr_secret *secret;
    size_t start, end;
} mr_match;

/* Goes through a text's secrets from left to right. It belongs to the current scope. */
typedef struct mr_search mr_search;
mr_search *mr_search_new(const mr_mask *mask, mr_bytes text);
mr_match mr_search_next(mr_search *search);

/* The longest end of the text that begins a secret and does not finish it. */
mr_match mr_mask_unfinished(const mr_mask *mask, mr_bytes text);

/* How much of a text that goes on can be masked without seeing the rest. */
size_t mr_mask_settled(const mr_mask *mask, mr_bytes text);

/* The longest secret that the text holds, or NULL. */
const mr_secret *mr_mask_find(const mr_mask *mask, mr_bytes text);

/* `text` itself, or a copy with a mark in place of each secret. */
mr_bytes mr_mask_text(const mr_mask *mask, mr_bytes text);

/* The same for every name and string of JSON, which stays JSON. The first says if it changed any.
 */
bool mr_mask_tree(const mr_mask *mask, mr_json *json);
mr_bytes mr_mask_json(const mr_mask *mask, mr_bytes json);

/* False if none of the JSON's strings can hold a secret, which is known without parsing it. */
bool mr_mask_may_find(const mr_mask *mask, mr_bytes json);

/* For JSON that is stored, and must not be rewritten: MOOR_INVALID if it holds a long secret. */
int mr_mask_refuse(const mr_mask *mask, const char *what, const char *json);

/* The same for the values of a map. */
int mr_mask_refuse_map(const mr_mask *mask, const char *what, const char *const *map);

/* Masks the failure just recorded, and returns its code. */
int mr_mask_failure(const mr_mask *mask);

#endif
