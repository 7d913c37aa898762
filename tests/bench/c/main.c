#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

static const struct {
    const char *name;
    void (*run)(long size, char **args);
} works[] = {
    {"bare-events", floor_events}, {"copy", floor_copy},     {"bare-spawn", floor_spawn},
    {"events", bench_events},      {"tools", bench_tools},   {"start", bench_start},
    {"attach", bench_attach},      {"upload", bench_upload}, {"download", bench_download},
    {"sessions", bench_sessions},  {"reap", bench_reap},
};

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

cost cost_so_far(void)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    double children = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                      (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    return (cost){read_clock(CLOCK_PROCESS_CPUTIME_ID) + children, read_clock(CLOCK_MONOTONIC)};
}

cost cost_since(cost start)
{
    cost now = cost_so_far();
    return (cost){now.cpu - start.cpu, now.wall - start.wall};
}

void report(const char *name, double value)
{
    printf("%s %.10g\n", name, value);
}

void report_each(cost total, long count)
{
    report("count", (double)count);
    report("cpu", total.cpu / (double)count);
    report("wall", total.wall / (double)count);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void repeat(long count, cost (*step)(void *arg), void *arg)
{
    double cpu = 0, *walls = calloc((size_t)count, sizeof *walls);
    if (!walls)
        err(1, "calloc");
    for (long i = 0; i < count; i++) {
        cost one = step(arg);
        cpu += one.cpu;
        walls[i] = one.wall;
    }
    qsort(walls, (size_t)count, sizeof *walls, by_value);
    report_each((cost){cpu, walls[count / 2] * (double)count}, count);
    free(walls);
}

void warm_memory(void)
{
    struct stat source;
    if (stat("../source", &source) < 0)
        return;
    int fd = memfd_create("warm", MFD_CLOEXEC);
    static const char zeros[1 << 16];
    for (off_t size = 0; size < source.st_size; size += (off_t)sizeof zeros)
        if (write(fd, zeros, sizeof zeros) < 0)
            err(1, "cannot warm memory");
    close(fd);
}

long own_status(const char *name)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, name, strlen(name)) == 0) {
            fclose(status);
            return strtol(line + strlen(name) + 1, NULL, 10);
        }
    }
    errx(1, "/proc/self/status has no %s", name);
}

void must(const moor_error *error)
{
    if (error)
        errx(1, "%s", error->message);
}

int main(int argc, char **argv)
{
    long size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; size > 0 && i < sizeof works / sizeof *works; i++) {
        if (strcmp(works[i].name, argv[1]) == 0) {
            works[i].run(size, argv + 3);
            report("peak", (double)own_status("VmHWM") * 1024);
            return 0;
        }
    }
    if (size > 0 && bench_call(argv[1], size))
        return 0;
    errx(2, "usage: bench-c WORK SIZE [ARGUMENT...]");
}
