/* JSON-RPC lines on stdin and stdout. */
#include "agent.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define READ_SIZE 65536

/* Not stdio, whose buffer would hide a waiting line from poll(). */
static struct {
    char *bytes;
    size_t length;
    size_t capacity;
    size_t searched; /* no newline comes before this offset */
    FILE *log;
} input;

void *must(void *pointer)
{
    if (!pointer) {
        perror("scripted-agent");
        exit(EXIT_FAILURE);
    }
    return pointer;
}

long long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void log_input_to(const char *path)
{
    input.log = must(fopen(path, "ae"));
}

static bool wait_for_input(long long deadline)
{
    struct pollfd in = {.fd = STDIN_FILENO, .events = POLLIN};

    for (;;) {
        long long left = deadline == FOREVER ? INT_MAX : deadline - now_ms();

        if (poll(&in, 1, left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left) > 0)
            return true;
        if (left <= 0)
            return false;
    }
}

/* Returns false at the end of stdin. */
static bool read_more(void)
{
    if (input.capacity - input.length < READ_SIZE) {
        input.capacity = input.capacity * 2 + READ_SIZE;
        input.bytes = must(realloc(input.bytes, input.capacity));
    }
    ssize_t count = read(STDIN_FILENO, input.bytes + input.length, READ_SIZE);

    if (count <= 0)
        return count < 0 && (errno == EINTR || errno == EAGAIN);
    /* Logged on arrival, so that a test also sees what a crash leaves unserved. */
    if (input.log) {
        fwrite(input.bytes + input.length, 1, (size_t)count, input.log);
        fflush(input.log);
    }
    input.length += (size_t)count;
    return true;
}

static char *take_line(void)
{
    size_t fresh = input.length - input.searched;
    char *end = fresh ? memchr(input.bytes + input.searched, '\n', fresh) : NULL;

    if (!end) {
        input.searched = input.length;
        return NULL;
    }
    size_t length = (size_t)(end - input.bytes);
    char *line = must(strndup(input.bytes, length));

    input.length -= length + 1;
    input.searched = 0;
    memmove(input.bytes, end + 1, input.length);
    return line;
}

char *read_line(long long deadline)
{
    char *line;

    fflush(NULL);
    while (!(line = take_line())) {
        if (!wait_for_input(deadline))
            return NULL;
        if (read_more())
            continue;
        /* A mere glance at stdin does not end the turn, so a script can be piped in. */
        if (deadline != FOREVER && deadline <= now_ms())
            return NULL;
        exit(EXIT_SUCCESS);
    }
    return line;
}

static void end_message(void)
{
    puts("}");
    fflush(NULL);
}

void send_message(const char *format, ...)
{
    va_list args;

    fputs("{\"jsonrpc\":\"2.0\",", stdout);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    end_message();
}

void send_result(const char *request, const char *format, ...)
{
    const char *id = json_get(request, "id");
    va_list args;

    printf("{\"jsonrpc\":\"2.0\",\"id\":%.*s,\"result\":", json_length(id), id);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    end_message();
}

void send_error(const char *request, int code, const char *escaped_message)
{
    const char *id = json_get(request, "id");

    send_message("\"id\":%.*s,\"error\":{\"code\":%d,\"message\":\"%s\"}", json_length(id), id,
                 code, escaped_message);
}
