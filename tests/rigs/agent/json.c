/* Just enough JSON to pick values out of a line. It validates nothing, but never overruns. */
#include "agent.h"

#include <stdlib.h>
#include <string.h>

static const char escape_names[] = "\"\\/bfnrt";
static const char escape_values[] = "\"\\/\b\f\n\r\t";

static const char *skip_space(const char *p)
{
    return p + strspn(p, " \t\r\n");
}

static const char *skip_string(const char *p)
{
    for (p++; *p && *p != '"'; p++) {
        if (*p == '\\' && p[1])
            p++;
    }
    return *p ? p + 1 : p;
}

static const char *skip_value(const char *p)
{
    int depth = 0;

    if (!strchr("\"[{", *p))
        return p + strcspn(p, ",]} \t\r\n");
    while (*p) {
        if (*p == '"') {
            p = skip_string(p);
        } else {
            depth += (*p == '[' || *p == '{') - (*p == ']' || *p == '}');
            p++;
        }
        if (depth == 0)
            break;
    }
    return p;
}

/* What follows a value and the given separator. */
static const char *after(const char *value, char separator)
{
    const char *p = skip_space(skip_value(value));

    return *p == separator ? skip_space(p + 1) : NULL;
}

const char *json_get(const char *object, const char *key)
{
    if (!object || *(object = skip_space(object)) != '{')
        return NULL;
    for (const char *name = skip_space(object + 1); name && *name == '"';) {
        const char *value = after(name, ':');

        if (!value || json_is(name, key))
            return value;
        name = after(value, ',');
    }
    return NULL;
}

const char *json_first(const char *array)
{
    if (!array || *array != '[')
        return NULL;
    array = skip_space(array + 1);
    return *array == ']' ? NULL : array;
}

const char *json_next(const char *element)
{
    return after(element, ',');
}

int json_length(const char *value)
{
    return (int)(skip_value(value) - value);
}

bool json_is(const char *value, const char *string)
{
    if (!value || *value++ != '"')
        return false;
    for (; *string; string++, value++) {
        /* Some writers escape the slash in a method's name. */
        if (value[0] == '\\' && value[1] == '/')
            value++;
        if (*value != *string)
            return false;
    }
    return *value == '"';
}

/* The UTF-16 unit that a \uXXXX at p stands for, or -1. */
static long unit_at(const char *p)
{
    char digits[5] = "";

    if (p[0] != '\\' || p[1] != 'u' || strnlen(p + 2, 4) < 4)
        return -1;
    memcpy(digits, p + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static void put_utf8(long code, FILE *out)
{
    static const int lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    putc(lead[more] | (int)(code >> 6 * more), out);
    while (more--)
        putc(0x80 | (int)(code >> 6 * more & 0x3F), out);
}

/*
 * Decodes the escape at p and returns what follows it. NUL and lone surrogates have no place in
 * a C string of UTF-8, so they stay escaped, and `say` hands them back.
 */
static const char *decode_escape(const char *p, FILE *out)
{
    const char *name = p[1] ? strchr(escape_names, p[1]) : NULL;
    long unit = unit_at(p);

    if (name) {
        putc(escape_values[name - escape_names], out);
        return p + 2;
    }
    if (unit > 0 && (unit & 0xF800) != 0xD800) {
        put_utf8(unit, out);
        return p + 6;
    }
    if ((unit & 0xFC00) == 0xD800 && (unit_at(p + 6) & 0xFC00) == 0xDC00) {
        put_utf8(0x10000 + ((unit & 0x3FF) << 10 | (unit_at(p + 6) & 0x3FF)), out);
        return p + 12;
    }
    putc('\\', out);
    return p + 1;
}

char *json_decode(const char *value)
{
    const char *p = value && *value == '"' ? value + 1 : "";
    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    while (*p && *p != '"') {
        p += fwrite(p, 1, strcspn(p, "\"\\"), out);
        if (*p == '\\')
            p = decode_escape(p, out);
    }
    fclose(out);
    return must(text);
}

static bool is_escape(const char *p)
{
    return p[0] == '\\' && p[1] && (strchr(escape_names, p[1]) || unit_at(p) >= 0);
}

char *json_escape(const char *text, size_t length, bool keep_escapes)
{
    char *escaped;
    size_t size;
    FILE *out = must(open_memstream(&escaped, &size));

    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];

        if (keep_escapes && is_escape(text + i))
            fprintf(out, "\\%c", text[++i]);
        else if (c == '"' || c == '\\')
            fprintf(out, "\\%c", c);
        else if (c == '\n')
            fputs("\\n", out);
        else if (c < ' ')
            fprintf(out, "\\u%04x", c);
        else
            putc(c, out);
    }
    fclose(out);
    return must(escaped);
}
