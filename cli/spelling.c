#include "spelling.h"

#include <stdint.h>
#include <string.h>

#include "memory.h"

enum { LONGEST_WORD = 40, SHORTEST_PREFIX = 3 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The fewest letters to add, drop, change or swap with a neighbour. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b), cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j)
                best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void consider(guess *self, const char *word)
{
    size_t size = strlen(self->typed), distance = edit_distance(self->typed, word);
    size_t most = size > 4 ? 2 : 1;
    if (size >= SHORTEST_PREFIX && !strncmp(word, self->typed, size))
        distance = least(distance, most);
    if (distance <= most && distance < size && (!self->best || distance < self->distance)) {
        self->best = word;
        self->distance = distance;
    }
}

const char *did_you_mean(const guess *self, const char *prefix)
{
    return self->best ? format("; did you mean %s%s?", prefix, self->best) : "";
}
