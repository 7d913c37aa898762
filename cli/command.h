/* The command line: the tables that describe it, and what was typed. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <moorage.h>
#include <stdio.h>

enum {
    EXIT_USAGE = 2,
    EXIT_WAITING = 3,
    EXIT_RUNNING = 4,
    EXIT_TIMED_OUT = 124,
    EXIT_EXEC_FAILED = 125
};

typedef enum {
    OPT_AGENT = 1,
    OPT_AGENT_COMMAND,
    OPT_SUBSCRIPTION,
    OPT_START_TIMEOUT,
    OPT_ANSWER_TIMEOUT,
    OPT_KEEP_ALIVE,
    OPT_MODEL,
    OPT_MODE,
    OPT_THOUGHT_LEVEL,
    OPT_SETTING,
    OPT_RULE,
    OPT_METADATA,
    OPT_PROFILE,
    OPT_TERMINAL_COMMAND,
    OPT_SANDBOX,
    OPT_PROVIDER,
    OPT_OPTION,
    OPT_COPY,
    OPT_INCLUDE,
    OPT_WORKSPACE,
    OPT_PROJECT,
    OPT_FROM_SNAPSHOT,
    OPT_TAG,
    OPT_PATH,
    OPT_NATIVE,
    OPT_MOUNT,
    OPT_ENV,
    OPT_SECRET,
    OPT_SETUP,
    OPT_MANIFEST,
    OPT_TOOLCHAINS,
    OPT_NETWORK,
    OPT_IMAGE,
    OPT_LABEL,
    OPT_TTL,
    OPT_ON_EXPIRY,
    OPT_IDLE_PAUSE,
    OPT_MEMORY,
    OPT_CPUS,
    OPT_MAX_PROCESSES,
    OPT_ALLOW_HOST,
    OPT_OUTSIDE_KEY,
    OPT_KEY,
    OPT_TENANT,
    OPT_SESSION,
    OPT_TURN,
    OPT_PERMISSIONS,
    OPT_ATTACH,
    OPT_IDLE_TIMEOUT,
    OPT_CONTENT,
    OPT_STATUS,
    OPT_UNLABEL,
    OPT_DETACH,
    OPT_AFTER,
    OPT_FOLLOW,
    OPT_ID,
    OPT_DIR,
    OPT_OFFSET,
    OPT_KEEP,
    OPT_CWD,
    OPT_TIMEOUT,
    OPT_PUBLIC,
    OPT_WITH_CONTENT,
    OPT_ENDPOINT,
    OPT_PRINT,
    OPT_OUTPUT,
    OPT_MAX_OUTPUT,
    OPT_DRY_RUN,
    OPT_STAT,
    OPT_TO,
    OPT_BRANCH,
    OPT_MESSAGE,
    OPT_FORCE,
    OPT_IF_UNCHANGED,
    OPT_ALL,
    OPT_JSON,
    OPT_STORE,
    OPT_HELP,
    OPT_MAN,
    OPT_VERSION,
    OPTION_COUNT
} option_id;

typedef enum {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_LIST,    /* text, any number of times */
    VALUE_PAIRS,   /* NAME=value, any number of times */
    VALUE_CHOICE,  /* one of the words of the placeholder, which are in the order of the C enum */
    VALUE_NUMBER,  /* a whole number, from 0 */
    VALUE_SECONDS, /* above 0, perhaps with units, as in 1h30m */
} value_kind;

typedef struct {
    const char *name;
    value_kind kind;
    const char *placeholder;
    const char *help;
} option;

typedef struct arguments arguments;

typedef struct {
    const char *name; /* one word, or two */
    int (*run)(moor_client *client, const arguments *args);
    /* Words in brackets may be left out, and a last word with "..." repeats. */
    const char *operands;
    const option_id *options; /* ends with 0 */
    const char *summary;
    const char *details;
    int failure;         /* its one exit code for failures and bad usage, if not the usual two */
    const char *heading; /* in the overview, of the group that it starts */
    bool needs_no_store; /* so `run` gets no client, and nothing is made in the home */
} command;

struct arguments {
    const command *command;
    const char **operands; /* ends with NULL, as does each list of values */
    size_t operand_count;
    const char **values[OPTION_COUNT];
    bool options_ended; /* by -- */
};

extern const option options[OPTION_COUNT];
extern const option_id common_options[];
extern const command commands[]; /* ends with a NULL name */

/* Exits after --help, --man, --version or bad usage. */
void parse_arguments(int argc, char **argv, arguments *args);

/* Makes what it can of the start of a line. Returns the option that lacks its value, or 0. */
option_id parse_partly(const char *const *words, size_t count, arguments *args);

/* The option that the first `size` bytes of `word` name, with their dashes, or 0. */
option_id find_option(const char *word, size_t size);

/* Says what is wrong with the command line, and exits. */
_Noreturn void bad_usage(const arguments *args, const char *pattern, ...)
    __attribute__((format(printf, 2, 3)));

/* The value of an option; NULL or 0 if it was not given. A flag's text is its name. */
const char *text_option(const arguments *args, option_id id);
int choice_option(const arguments *args, option_id id);
int64_t number_option(const arguments *args, option_id id);
double seconds_option(const arguments *args, option_id id);

size_t count_values(const arguments *args, option_id id);

/* The place of `word` in "a|b|c", from 1, or 0. */
int parse_choice(const char *choices, const char *word);

/* A whole number, or -1. */
int64_t parse_number(const char *text);

void print_overview(FILE *out);
void print_help(const command *about);
void print_manual(void);

/* Prints and frees the error, if there is one, and returns the exit code for it. */
int conclude(const arguments *args, moor_error *error);

/* The start of a line that the user can type to run `verb` on `id`, in the same store. */
const char *suggest(const arguments *args, const char *verb, const char *id);

/*
 * From the first call on, Ctrl-C triggers the cancel that this returns, and a second Ctrl-C ends
 * the program.
 */
moor_cancel *catch_interrupt(void);
bool was_interrupted(void);

/* For one other thread, once Ctrl-C is caught: it waits for that, or until it is told to stop. */
void await_interrupt(void);
void stop_awaiting_interrupt(void);

#endif
