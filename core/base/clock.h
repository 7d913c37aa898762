/* Time, in milliseconds. */
#ifndef MR_BASE_CLOCK_H
#define MR_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#define MR_NEVER INT64_MAX

/* Since 1970. */
int64_t mr_wall_time(void);

/* Since some fixed moment. Timers and deadlines use this one. */
int64_t mr_now(void);

/* `seconds` after `time`; MR_NEVER for 0. */
int64_t mr_after_seconds(int64_t time, double seconds);

/* The mr_now() of `seconds` from now; MR_NEVER for 0. */
int64_t mr_in_seconds(double seconds);

enum { MR_TIME_TEXT_SIZE = sizeof "2026-01-02T03:04:05.678Z" };

void mr_time_format(int64_t time, char text[MR_TIME_TEXT_SIZE]);
bool mr_time_parse(const char *text, int64_t *time);

#endif
