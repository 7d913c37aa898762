/* A provider that only runs commands to their end, written against the public table. */
#ifndef TESTS_UNIT_PLAIN_PROVIDER_H
#define TESTS_UNIT_PLAIN_PROVIDER_H

#include <criterion/criterion.h>
#include <moorage.h>
#include <stdatomic.h>

typedef enum { GNU, BUSYBOX } plain_flavour;

typedef enum {
    SOUND,
    TRIMS_OUTPUT,
    DROPS_INPUT,
    NEVER_DESTROYS,
    RELATIVE_HOME,
    NO_STATE
} plain_fault;

/* A machine for its sandboxes. Each test's process has one. */
extern struct plain_machine {
    char *root;
    char *path; /* PATH=... */
    plain_fault fault;
    atomic_int outage; /* how many of the next calls fail */
    atomic_int killed; /* how many of the next calls end as if by SIGKILL */
    atomic_int runs, connects, destroys;
    atomic_size_t longest_word; /* of any argv */
    atomic_size_t largest_input;
    atomic_bool saw_secret; /* PLAIN_SECRET in any argv */
} plain;

#define PLAIN_SECRET "plain-secret-71d9"

void plain_begin(plain_flavour flavour);

/* Kills what runs on the machine, and removes it. */
void plain_end(void);

/* A new client of the machine's store, with the provider registered as `plain`. */
moor_client *plain_client(void);
moor_sandbox *plain_sandbox(moor_client *client);

/* Runs shell text in a sandbox, and checks its stdout. */
void expect_shell(moor_sandbox *sandbox, const char *text, const char *expected);

#define OK(call) assert_no_error(call, __LINE__)
void assert_no_error(moor_error *error, int line);
void expect_error(moor_error *error, int code, const char *words);

/* A test on each flavour. Its body has `client` and `sandbox`. */
#define PLAIN_TEST(suite, name)                                                                    \
    static void suite##_##name(moor_client *client, moor_sandbox *sandbox);                        \
    Test(suite##_gnu, name, .fini = plain_end, .timeout = 240)                                     \
    {                                                                                              \
        plain_run(GNU, suite##_##name);                                                            \
    }                                                                                              \
    Test(suite##_busybox, name, .fini = plain_end, .timeout = 240)                                 \
    {                                                                                              \
        plain_run(BUSYBOX, suite##_##name);                                                        \
    }                                                                                              \
    static void suite##_##name(moor_client *client __attribute__((unused)),                        \
                               moor_sandbox *sandbox __attribute__((unused)))

void plain_run(plain_flavour flavour, void (*body)(moor_client *, moor_sandbox *));

#endif
