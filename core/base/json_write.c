#include "base/json_write.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * yajl checks no allocation, so it gets the scope's, which jump out. Each block is preceded by
 * its size, and stays in the scope that made the parser or writer, wherever that is used from.
 */
static void *yajl_resize(void *owner, void *old, size_t size)
{
    MR_WITHIN((mr_arena **)owner);
    max_align_t *block = mr_alloc_raw(sizeof *block + size);
    memcpy(block, &size, sizeof size);
    if (old) {
        size_t old_size;
        memcpy(&old_size, (max_align_t *)old - 1, sizeof old_size);
        memcpy(block + 1, old, MR_MIN(old_size, size));
    }
    return block + 1;
}

static void *yajl_take(void *owner, size_t size)
{
    return yajl_resize(owner, NULL, size);
}

static void yajl_keep(void *owner, void *memory)
{
    (void)owner, (void)memory;
}

yajl_alloc_funcs *mr_yajl_allocator(void)
{
    yajl_alloc_funcs *functions = mr_alloc_raw(sizeof *functions);
    *functions = (yajl_alloc_funcs){yajl_take, yajl_resize, yajl_keep, (void *)mr_scope_here()};
    return functions;
}

locale_t mr_plain_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        mr_out_of_memory();
    return plain;
}

static void print_to_buf(void *out, const char *text, size_t size)
{
    mr_buf_add(out, text, size);
}

static void add_escaped(mr_buf *out, mr_bytes text)
{
    MR_SCOPE;
    yajl_gen writer = yajl_gen_alloc(mr_yajl_allocator());
    yajl_gen_config(writer, yajl_gen_print_callback, print_to_buf, out);
    text = mr_utf8_repair(text);
    yajl_gen_string(writer, (const unsigned char *)(text.size ? text.data : ""), text.size);
}

/* Whether any of eight bytes is a control character, a quote, a backslash or not ASCII. */
static bool any_special(const char *at)
{
    const uint64_t each = 0x0101010101010101U;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    uint64_t quotes = word ^ each * '"', backslashes = word ^ each * '\\';
    return (word | (word - each * ' ') | (quotes - each) | (backslashes - each)) & each * 0x80;
}

size_t mr_json_plain_length(mr_bytes text)
{
    size_t length = 0;
    while (text.size - length >= 8 && !any_special(text.data + length))
        length += 8;
    for (; length < text.size; length++) {
        unsigned char byte = (unsigned char)text.data[length];
        if (byte < ' ' || byte == '"' || byte == '\\' || byte >= 0x80)
            break;
    }
    return length;
}

void mr_json_add_text(mr_buf *out, mr_bytes text)
{
    if (!text.size || mr_json_plain_length(text) < text.size) {
        add_escaped(out, text);
        return;
    }
    char *room = mr_buf_reserve(out, text.size + 2);
    room[0] = room[text.size + 1] = '"';
    memcpy(room + 1, text.data, text.size);
    mr_buf_resize(out, out->size + text.size + 2);
}

void mr_json_add_int(mr_buf *out, int64_t number)
{
    char text[sizeof "-9223372036854775808"], *end = text + sizeof text, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--start = '-';
    mr_buf_add(out, start, (size_t)(end - start));
}

/* The shortest form that reads back the same, whatever the host's locale. */
void mr_json_add_float(mr_buf *out, double number)
{
    char text[32] = "0";
    locale_t plain = mr_plain_locale();
    locale_t host = uselocale(plain);
    for (int digits = 15; isfinite(number) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    uselocale(host);
    freelocale(plain);
    mr_buf_puts(out, text);
}

static void add_tree(mr_buf *out, const mr_json *value)
{
    static const char *const words[] = {
        [MR_JSON_NULL] = "null", [MR_JSON_FALSE] = "false", [MR_JSON_TRUE] = "true"};
    bool is_object = value->kind == MR_JSON_OBJECT;
    if (value->kind == MR_JSON_STRING) {
        mr_json_add_text(out, value->text);
    } else if (is_object || value->kind == MR_JSON_ARRAY) {
        mr_buf_puts(out, is_object ? "{" : "[");
        MR_JSON_EACH (member, value) {
            if (is_object) {
                mr_json_add_text(out, member->key);
                mr_buf_puts(out, ":");
            }
            add_tree(out, member);
            mr_buf_puts(out, member->next ? "," : "");
        }
        mr_buf_puts(out, is_object ? "}" : "]");
    } else {
        mr_buf_puts(out, value->kind == MR_JSON_NUMBER ? value->text.data : words[value->kind]);
    }
}

char *mr_json_text(const mr_json *value)
{
    if (!value)
        return NULL;
    mr_buf *out = mr_buf_new();
    add_tree(out, value);
    return out->data;
}

static void put_argument(mr_buf *out, char conversion, va_list *args)
{
    if (conversion == 'd') {
        mr_json_add_int(out, va_arg(*args, int64_t));
    } else if (conversion == 'f') {
        mr_json_add_float(out, va_arg(*args, double));
    } else {
        const char *text = va_arg(*args, const char *);
        if (conversion == 's' && text)
            mr_json_add_text(out, mr_text(text));
        else
            mr_buf_puts(out, text ? text : "null");
    }
}

char *mr_json_format(const char *template, ...)
{
    mr_buf *out = mr_buf_new();
    va_list args;
    va_start(args, template);
    for (const char *at = template; *at; at++) {
        if (*at == '%')
            put_argument(out, *++at, &args);
        else
            mr_buf_add(out, *at == '\'' ? "\"" : at, 1);
    }
    va_end(args);
    return out->data;
}

const char *mr_json_array(const mr_list *items)
{
    return mr_format("[%s]", mr_join(mr_items(items), ","));
}

const char *mr_json_object(const mr_list *members)
{
    return mr_format("{%s}", mr_join(mr_items(members), ","));
}

const char *mr_json_strings(const char *const *strings)
{
    mr_list *items = mr_list_new();
    MR_EACH (const char, string, strings)
        mr_list_add(items, mr_json_format("%s", string));
    return mr_json_array(items);
}
