#include "terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"

#define REPLACEMENT "\xEF\xBF\xBD"

bool is_screen(FILE *out)
{
    static bool known[STDERR_FILENO + 1], screen[STDERR_FILENO + 1];
    int fd = fileno(out);
    if (!known[fd]) {
        const char *term = getenv("TERM");
        screen[fd] = isatty(fd) && !(term && !strcmp(term, "dumb"));
        known[fd] = true;
    }
    return screen[fd];
}

static bool is_coloured(FILE *out, style look)
{
    if (look == PLAIN || !is_screen(out))
        return false;
    const char *no_color = getenv("NO_COLOR");
    return !no_color || !*no_color;
}

typedef struct {
    uint32_t code;
    size_t size;
} character;

/* The library's text is valid UTF-8, so the first byte gives the size. */
static character first_character(const char *text, const char *end)
{
    unsigned char lead = (unsigned char)*text;
    size_t size = lead < 0xC0 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    character first = {size == 1 ? lead : lead & (0x7Fu >> size), 1};
    while (first.size < size && text + first.size < end && (text[first.size] & 0xC0) == 0x80)
        first.code = first.code << 6 | (text[first.size++] & 0x3F);
    return first;
}

/* Controls, line separators, and the marks, overrides and isolates of bidirectional text. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x61C || code == 0x200E ||
           code == 0x200F || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Whether eight bytes are all printable ASCII. */
static bool is_printable_word(const char *text)
{
    const uint64_t each = 0x0101010101010101U;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return !((word | (word - each * ' ') | (word + each)) & each * 0x80);
}

/* Writes up to the first control, and returns where that is. */
static const char *write_harmless(FILE *out, const char *text, const char *end)
{
    const char *at = text;
    while (end - at >= 8 && is_printable_word(at))
        at += 8;
    while (at < end) {
        character next = first_character(at, end);
        if (is_control(next.code))
            break;
        at += next.size;
    }
    fwrite(text, 1, (size_t)(at - text), out);
    return at;
}

/* The size of the colour sequence at `text`, or 0. Tools print many, and they mean nothing here. */
static size_t colour_size(const char *text, const char *end)
{
    if (end - text < 3 || memcmp(text, "\033[", 2))
        return 0;
    const char *at = text + 2;
    while (at < end && ((*at >= '0' && *at <= '9') || *at == ';'))
        at++;
    return at < end && *at == 'm' ? (size_t)(at + 1 - text) : 0;
}

static void write_clean(FILE *out, style look, const char *text, const char *end, bool one_line)
{
    static const char *const codes[] = {
        [BOLD] = "1", [DIM] = "2", [RED] = "31", [GREEN] = "32", [YELLOW] = "33", [CYAN] = "36"};
    bool coloured = is_coloured(out, look);
    if (out == stderr)
        flush_output();
    if (coloured)
        fprintf(out, "\033[%sm", codes[look]);
    while ((text = write_harmless(out, text, end)) < end) {
        size_t colour = colour_size(text, end);
        if (*text == '\n' || *text == '\t')
            fputc(one_line ? ' ' : *text, out);
        else if (!colour && !(*text == '\r' && (text + 1 == end || text[1] == '\n')))
            fputs(REPLACEMENT, out);
        text += colour ? colour : first_character(text, end).size;
    }
    if (coloured)
        fputs("\033[0m", out);
    if (out == stderr)
        fflush(out);
}

void print_text(FILE *out, style look, const char *text, size_t size)
{
    write_clean(out, look, text, text + size, false);
}

void print(FILE *out, style look, const char *pattern, ...)
{
    va_list values;
    va_start(values, pattern);
    char *text = format_list(pattern, values);
    va_end(values);
    print_text(out, look, text, strlen(text));
    free(text);
}

void print_inline(FILE *out, style look, const char *text, size_t most)
{
    const char *end = text + strlen(text), *cut = text;
    for (; most && cut < end; most--)
        cut += first_character(cut, end).size;
    write_clean(out, look, text, cut, true);
    if (cut < end)
        print(out, look, "…");
}

void print_indented(FILE *out, style look, const char *margin, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        print(out, DIM, "%s", margin);
        print_text(out, look, text, size);
        print(out, PLAIN, "\n");
        text += size + (text[size] == '\n');
    }
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (const char *end = text + strlen(text); text < end; width++)
        text += first_character(text, end).size;
    return width;
}

void print_json_part(const char *json)
{
    const char *at = json, *end = at + strlen(at);
    while ((at = write_harmless(stdout, at, end)) < end) {
        /* In valid JSON the C0 controls are white space, and the others are inside strings. */
        character control = first_character(at, end);
        control.code < 0x20 ? putchar(' ') : printf("\\u%04x", control.code);
        at += control.size;
    }
}

void print_json(char *json)
{
    print_json_part(checked(json));
    putchar('\n');
    moor_string_free(json);
    flush_output();
}

void flush_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    fprintf(stderr, "moorage: cannot write the output: %s\n", strerror(errno));
    fflush(stderr);
    _exit(EXIT_FAILURE);
}

void complain(const char *message)
{
    print(stderr, RED, "moorage: ");
    print(stderr, PLAIN, "%s\n", message);
}

void print_error(const moor_error *error)
{
    complain(error->message);
    if (error->err)
        print_indented(stderr, PLAIN, "  │ ", error->err);
}

int print_progress(const moor_progress *progress, void *unused)
{
    (void)unused;
    if (progress->finished)
        print(stderr, DIM, "  done in %.1f s\n", progress->duration);
    else
        print(stderr, DIM, "%s\n", progress->message);
    return 0;
}
