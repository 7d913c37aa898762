/*
 * Why a system call failed inside a sandbox. Its utilities say so only in words, and its numbers
 * may not be this machine's, so a cause goes by its name.
 */
#ifndef MR_BASE_ERRNO_NAMES_H
#define MR_BASE_ERRNO_NAMES_H

typedef struct {
    const char *name;               /* as in <errno.h> */
    int code;                       /* of an operation on files that fails so */
    const char *words, *musl_words; /* the second only where it differs */
} mr_cause;

/* The cause that ends some line of `text`, after a colon. NULL if it knows of none. */
const mr_cause *mr_cause_in(const char *text);

/* Adds it, unless it is NULL, to the failure just recorded, and returns that failure's code. */
int mr_with_cause(const mr_cause *cause);

#endif
