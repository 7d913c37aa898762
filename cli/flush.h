/* Lines that come faster than they could each be written, such as a burst of events. */
#ifndef CLI_FLUSH_H
#define CLI_FLUSH_H

#include <stdbool.h>

/* Gives stdout room for many lines, if it is a pipe. It must come before any output. */
void buffer_output(void);

/* Prints a line of JSON, which is sent a millisecond later, with any that have followed it. */
void print_json_soon(const char *const *parts);

/* Whether such lines are still to be sent. */
bool is_flush_due(void);

#endif
