/* The difference between two texts, line by line. */
#ifndef MR_OBSERVE_LINE_DIFF_H
#define MR_OBSERVE_LINE_DIFF_H

#include "base/text.h"

/* Removes the first line, with its newline, from a text that is not empty. */
mr_bytes mr_take_line(mr_bytes *text);

/* Appends the hunks of a unified diff. A line that starts with \ says where a limit was met. */
void mr_line_diff(mr_buf *out, mr_bytes before, mr_bytes after);

#endif
