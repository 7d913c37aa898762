/* What the parts of fault-host share. main.c says how it is run. */
#ifndef FAULTS_H
#define FAULTS_H

#include <moorage.h>

/* Declares the linker's two names for a wrapped function, and begins the wrapper. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type wrap_##name(__VA_ARGS__)

/* shortage.c */

typedef enum { NOTHING, MEMORY, DESCRIPTORS } resource;

/*
 * Until end_shortage(), the first request for `what` from a chain of calls that has never been
 * refused is refused. If the shortage `lasts`, so is every request after that one.
 */
void begin_shortage(resource what, bool lasts);

/* Returns whether anything was refused. */
bool end_shortage(void);

bool is_refused(resource what);

/* memory.c */

void watch_memory(void);
long blocks_held(void); /* with mappings, but without SQLite's */

/* descriptors.c */

void watch_descriptors(void);
long descriptors_held(void);

/* death.c */

/* The host will kill itself at that point, counting from 1. */
void die_at(long point);

/* job.c */

#define SESSION "job"
#define TURN "turn"

typedef struct {
    const char *provider, *agent;
    moor_cancel *cancel;
    moor_client *client;
    moor_sandbox *sandbox;
    moor_session *session;
    moor_turn *turn;
    moor_result *result;
    moor_file_content *received;
} job;

/* Each is safe to repeat. */
typedef struct {
    const char *name;
    moor_error *(*run)(job *self);
} job_step;

extern const job_step opening, closing, job_steps[];

/* narrow.c */

moor_error *allow_first_request(job *self);

#endif
