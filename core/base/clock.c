#include "base/clock.h"

#include <string.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t mr_wall_time(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t mr_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t mr_after_seconds(int64_t time, double seconds)
{
    return seconds > 0 && seconds < 1e12 ? time + (int64_t)(seconds * 1000) + 1 : MR_NEVER;
}

int64_t mr_in_seconds(double seconds)
{
    return mr_after_seconds(mr_now(), seconds);
}

static void put_digits(char *at, int count, int value)
{
    for (; count--; value /= 10)
        at[count] = (char)('0' + value % 10);
}

/* By hand, because strftime() would cost more than storing the event that is being dated. */
void mr_time_format(int64_t time, char text[MR_TIME_TEXT_SIZE])
{
    const int64_t year_10000 = 253402300800000;
    if (time < 0 || time >= year_10000)
        time = 0;
    time_t seconds = time / 1000;
    struct tm utc;
    gmtime_r(&seconds, &utc);

    memcpy(text, "0000-00-00T00:00:00.000Z", MR_TIME_TEXT_SIZE);
    put_digits(text, 4, utc.tm_year + 1900);
    put_digits(text + 5, 2, utc.tm_mon + 1);
    put_digits(text + 8, 2, utc.tm_mday);
    put_digits(text + 11, 2, utc.tm_hour);
    put_digits(text + 14, 2, utc.tm_min);
    put_digits(text + 17, 2, utc.tm_sec);
    put_digits(text + 20, 3, (int)(time % 1000));
}

bool mr_time_parse(const char *text, int64_t *time)
{
    struct tm utc = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &utc);
    if (!rest)
        return false;
    *time = (int64_t)timegm(&utc) * 1000;
    if (*rest == '.')
        for (int64_t scale = 100; *++rest >= '0' && *rest <= '9'; scale /= 10)
            *time += (*rest - '0') * scale;
    return strcmp(rest, "Z") == 0;
}
