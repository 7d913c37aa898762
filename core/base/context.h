/*
 * Where running code finds its memory and leaves its failure. Each task has a context, and each
 * public entry point makes one.
 *
 * A function that can fail returns 0, or the code that mr_fail() recorded. Running out of memory
 * is the exception: it releases the open scopes and jumps to the nearest mr_protect(), so no
 * caller checks an allocation. Two rules follow. Give every resource to a scope as soon as you
 * have it, and change long-lived state only once nothing more needs allocating.
 */
#ifndef MR_BASE_CONTEXT_H
#define MR_BASE_CONTEXT_H

#include <moorage/error.h>
#include <setjmp.h>

#define MR_PRINTF(format_at, first)                                                                \
    __attribute__((format(printf, format_at, first), nonnull(format_at)))
#define MR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MR_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Returns from the calling function if `call` fails. */
#define MR_TRY(call)                                                                               \
    do {                                                                                           \
        int mr_try_code = (call);                                                                  \
        if (mr_try_code)                                                                           \
            return mr_try_code;                                                                    \
    } while (0)

enum { MR_MESSAGE_MAX = 1024, MR_STDERR_MAX = 2048, MR_ERRNO_MAX = 15 };

/* Fixed in size, so that reporting a failure cannot itself fail. */
typedef struct {
    int code;
    bool retryable;
    char message[MR_MESSAGE_MAX];
    char err[MR_STDERR_MAX + 1];
    char errno_name[MR_ERRNO_MAX + 1];
} mr_failure;

typedef struct mr_context {
    struct mr_scope *scope;
    struct mr_escape *escape;
    mr_failure failure;
} mr_context;

typedef int (*mr_job)(void *arg);

mr_context *mr_context_current(void);

/* Makes `context` this thread's, and returns the one that was. */
mr_context *mr_context_swap(mr_context *context);

/* Runs `job` in the current scope; MOOR_NO_MEMORY if an allocation fails in it. */
int mr_protect(mr_job job, void *arg);

/* Runs `job` in a context and scope of its own. `failure` may be NULL. */
int mr_enter(mr_job job, void *arg, mr_failure *failure);

_Noreturn void mr_out_of_memory(void);

/* Each records the failure and returns its code. */
int mr_fail(int code, const char *format, ...) MR_PRINTF(2, 3);
int mr_fail_errno(const char *format, ...) MR_PRINTF(1, 2); /* appends errno's text */
int mr_fail_as(const mr_failure *failure);
int mr_fail_with(const moor_error *error);

/* Each adds to the failure just recorded, and returns its code. */
int mr_explain(const char *format, ...) MR_PRINTF(1, 2); /* "<format>: <message>" */
int mr_with_stderr(const char *text, size_t size);       /* keeps the end */
int mr_with_errno(const char *name);                     /* a sandbox's, never the host's own */

/* Notes that the failure just recorded, whose code this is, would only come again. Returns that. */
int mr_no_retry(int code);

/* The failure last recorded in this context. */
mr_failure *mr_failed(void);

/* A view of `failure`, valid as long as it is. */
moor_error mr_failure_view(const mr_failure *failure);

#endif
