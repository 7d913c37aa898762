/*
 * Output. Much of it comes from the sandbox, so none of these functions lets through a character
 * that would move the cursor, command the terminal or reorder a line.
 */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <moorage.h>
#include <stdio.h>

typedef enum { PLAIN, BOLD, DIM, RED, GREEN, YELLOW, CYAN } style;

/* Whether `out` is a terminal that understands escape sequences. */
bool is_screen(FILE *out);

/* Text of any number of lines. */
void print_text(FILE *out, style look, const char *text, size_t size);
void print(FILE *out, style look, const char *pattern, ...) __attribute__((format(printf, 3, 4)));

/* Text that has to stay within one line, cut short after `most` characters. */
void print_inline(FILE *out, style look, const char *text, size_t most);

/* Every line of `text`, after a margin. */
void print_indented(FILE *out, style look, const char *margin, const char *text);

/* The number of characters in `text`. */
size_t text_width(const char *text);

/* JSON on stdout: part of a line, or a whole line from a _to_json function, which is freed. */
void print_json_part(const char *json);
void print_json(char *json);

/* Sends what stdout holds, or exits if it cannot be written. */
void flush_output(void);

/* These write to stderr. */
void complain(const char *message);
void print_error(const moor_error *error);
int print_progress(const moor_progress *progress, void *unused);

#endif
