/* The start and the end of some output that may be endless, for a reader with little room. */
#ifndef MR_BASE_HEAD_TAIL_H
#define MR_BASE_HEAD_TAIL_H

#include "base/text.h"

typedef struct {
    mr_buf *kept;
    size_t each;     /* how much of each end is kept, give or take a character */
    int64_t omitted; /* from between them */
} mr_head_tail;

void mr_head_tail_add(mr_head_tail *ends, mr_bytes more);

/*
 * `text` is valid UTF-8 made from what was kept. Gives `limit` bytes of it at most, with a line in
 * the middle that says how many were left out, which it adds to `omitted`.
 */
mr_bytes mr_head_tail_join(mr_head_tail *ends, mr_bytes text, size_t limit);

#endif
