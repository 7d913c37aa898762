/*
 * A host that does the main job (job.c) in adversity: fault-host PROVIDER AGENT WHAT HOW
 *
 *   memory | descriptors   once | lasting   repeats the job until nothing new is left to refuse
 *   die                    POINT            does it once, but dies at that point; 0 is never
 *   soak                   CYCLES           repeats it in one client, and prints what that holds
 *
 * Stderr gets a line for each refusal, with its chain of calls, and one that starts with "wrong"
 * for each thing that should not have happened.
 */
#include <malloc.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "faults.h"

enum { HANG_SECONDS = 120, MOST_ECHOES = 3 };

static resource scarce;
static bool lasts;
static long refusals;

static bool names_the_cause(const moor_error *error)
{
    if (scarce == MEMORY)
        return error->code == MOOR_NO_MEMORY && strstr(error->message, "memory");
    return scarce == DESCRIPTORS && strcasestr(error->message, "too many open files");
}

/* A refusal in the background may fail a later call than the one that was under way. */
static void persist(job *self, const job_step *step)
{
    for (int echoes = 0; echoes < MOST_ECHOES;) {
        alarm(HANG_SECONDS);
        begin_shortage(scarce, lasts);
        moor_error *error = step->run(self);
        bool refused = end_shortage();
        refusals += refused;
        if (!error)
            return;
        if (!names_the_cause(error))
            fprintf(stderr, "wrong: %s: %s\n", step->name, error->message);
        moor_error_free(error);
        echoes = refused ? 0 : echoes + 1;
    }
    fprintf(stderr, "wrong: %s does not recover\n", step->name);
    exit(EXIT_FAILURE);
}

static void do_steps(job *self)
{
    for (const job_step *step = job_steps; step->name; step++)
        persist(self, step);
}

static void soak(job *self, long cycles)
{
    for (long i = 0; i < cycles; i++) {
        do_steps(self);
        struct mallinfo2 heap = mallinfo2();
        printf("{\"blocks\":%ld,\"descriptors\":%ld,\"heap\":%zu}\n", blocks_held(),
               descriptors_held(), heap.uordblks + heap.hblkhd);
    }
}

static void check_unchanged(const char *what, long before, long after)
{
    if (after != before)
        fprintf(stderr, "wrong: %ld %s were left\n", after - before, what);
}

/* Returns whether anything was refused. */
static bool use_client(job *self, long cycles)
{
    long blocks = blocks_held(), descriptors = descriptors_held(), refused = refusals;
    long bytes = sqlite3_memory_used();
    persist(self, &opening);
    if (cycles)
        soak(self, cycles);
    else
        do_steps(self);
    persist(self, &closing);
    check_unchanged("blocks", blocks, blocks_held());
    check_unchanged("bytes of SQLite's", bytes, sqlite3_memory_used());
    check_unchanged("descriptors", descriptors, descriptors_held());
    return refusals > refused;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: fault-host PROVIDER AGENT WHAT HOW\n", stderr);
        return 2;
    }
    const char *what = argv[3], *how = argv[4];
    long number = strtol(how, NULL, 10);
    scarce = !strcmp(what, "memory")        ? MEMORY
             : !strcmp(what, "descriptors") ? DESCRIPTORS
                                            : NOTHING;
    lasts = !strcmp(how, "lasting");
    die_at(strcmp(what, "die") ? 0 : number);
    setlinebuf(stderr);
    watch_memory();
    watch_descriptors();

    job self = {argv[1], argv[2], moor_cancel_new()};
    while (use_client(&self, strcmp(what, "soak") ? 0 : number))
        continue;
    moor_cancel_free(self.cancel);
    return 0;
}
