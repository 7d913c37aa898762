/* Writing a page in which text stays text. */
#ifndef MR_OBSERVE_HTML_H
#define MR_OBSERVE_HTML_H

#include "base/text.h"

/*
 * Appends markup, in which ' stands for " and
 *   %s  is a string, escaped; NULL is empty     %b  is an mr_bytes, escaped
 *   %d  is an int64_t                           %n  is one with its thousands marked
 *   %t  is an int64_t of milliseconds, as a duration
 *   %p  is an int64_t of hundredths of a percent
 * There is no conversion for markup, so only a template can add any.
 */
void mr_html(mr_buf *out, const char *template, ...);

/* All that comes before <body>, with a policy that allows our style sheet and nothing else. */
void mr_html_head(mr_buf *out, const char *title);

/* html_style.c: the rules of that style sheet, then NULL. */
extern const char *const mr_html_style[];

#endif
