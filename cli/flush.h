/* Lines that come faster than they could each be written, such as a burst of events. */
#ifndef CLI_FLUSH_H
#define CLI_FLUSH_H

#include <stdbool.h>

/* Gives stdout room for many lines, if it is a pipe. It must come before any output. */
void buffer_output(void);

/* As print_json, but the line is sent a millisecond later, with any that have followed it. */
void print_json_soon(char *json);

/* Whether such lines are still to be sent. */
bool is_flush_due(void);

#endif
