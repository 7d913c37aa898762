/* Suggestions for a word that is misspelt. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

#include <stddef.h>

/* Start with only `typed` set. */
typedef struct {
    const char *typed;
    const char *best; /* NULL until a word is near enough */
    size_t distance;
} guess;

void consider(guess *self, const char *word);

/* "; did you mean PREFIXword?", or "". */
const char *did_you_mean(const guess *self, const char *prefix);

#endif
