/*
 * The rules that every call follows.
 *
 * Errors     A call returns NULL, or an error to pass to moor_error_free().
 * Options    May be NULL. Zero means the default for every field. Each struct that you fill in
 *            begins with its size, which MOOR_INIT sets.
 * Ownership  Inputs are needed only until the call returns. What comes back through `out` is
 *            yours, to give to its own _free or _close function; `out` is NULL after an error, and
 *            may itself be NULL if you do not want the result.
 * Threads    Calls block. Any thread may make them, on any handle, at the same time. Close a handle
 *            only when no other thread will use it again.
 * Callbacks  Run on the thread that made the call, with no lock held, and may call the library.
 *            Their argument is valid until they return. One that returns an int stops the call,
 *            with MOOR_CANCELLED, by returning anything but 0.
 * Text       Is UTF-8. Counted text and bytes in results are followed by a NUL as well.
 *
 * The library never exits, prints or installs a signal handler.
 */
#ifndef MOORAGE_BASE_H
#define MOORAGE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef __linux__
#error "Moorage runs on Linux only."
#endif

#define MOOR_VERSION "0.1.0"

#ifndef MOOR_API
#define MOOR_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define MOOR_BEGIN_DECLS extern "C" {
#define MOOR_END_DECLS }
#else
#define MOOR_BEGIN_DECLS
#define MOOR_END_DECLS
#endif

/* A pointer to a struct with its size set: MOOR_INIT(moor_exec_options, .cwd = "src"). */
#define MOOR_INIT(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* A list of strings that ends with NULL: MOOR_LIST("git", "status"). */
#define MOOR_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The fields that begin every call's options. */
#define MOOR_CALL_OPTIONS                                                                          \
    size_t struct_size;                                                                            \
    double deadline;     /* seconds until the call fails with MOOR_DEADLINE */                     \
    moor_cancel *cancel; /* fails the call with MOOR_CANCELLED when triggered */                   \
    void *payload        /* passed to the callbacks among the options */

MOOR_BEGIN_DECLS

/* The version of the library that is running. */
MOOR_API const char *moor_version(void);

/* A way to cancel calls from elsewhere. Once triggered it stays so. */
typedef struct moor_cancel moor_cancel;

/* Returns NULL if memory or descriptors run out. */
MOOR_API moor_cancel *moor_cancel_new(void);

/* Safe from any thread, and in a signal handler. */
MOOR_API void moor_cancel_trigger(moor_cancel *cancel);

MOOR_API void moor_cancel_free(moor_cancel *cancel);

/*
 * For a program that has been asked to end. From now on the client waits half a second for a SQLite
 * store that another program has locked, instead of 30. Safe from any thread, and in a signal
 * handler.
 */
struct moor_client;
MOOR_API void moor_client_hurry(struct moor_client *client);

/*
 * A process that stops inside a commit to SQLite holds up every other host. So a handler of SIGTSTP
 * calls the first of these, which waits for the commits of all clients and keeps new ones from
 * starting, then stops the process, then calls the second. Both are safe in a signal handler.
 */
MOOR_API void moor_stores_hold(void);
MOOR_API void moor_stores_release(void);

MOOR_API void moor_string_free(char *text);

/*
 * For the methods of a provider or store, which run on a thread that is inside a call on their
 * client. A method fills in its result and returns 0, or returns moor_plugin_fail(). What the
 * result points to must outlast the method's return: moor_plugin_alloc() gives zeroed memory that
 * does, and that the library frees. It returns NULL if memory runs out.
 */
MOOR_API void *moor_plugin_alloc(size_t size);
MOOR_API int moor_plugin_fail(int code, const char *message);

MOOR_END_DECLS

#endif
