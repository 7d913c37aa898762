#include "observe/html.h"

#include <sodium.h>
#include <stdarg.h>

#include "base/base64.h"

/* U+202A to U+202E and U+2066 to U+2069, with which a command can be made to read as another. */
static bool reorders_text(const unsigned char *at, size_t left)
{
    return left >= 3 && at[0] == 0xe2 &&
           ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
            (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
}

static void html_escape(mr_buf *out, mr_bytes text)
{
    enum { CONTROL_PICTURES = 0x2400 };
    text = mr_utf8_repair(text);
    for (size_t i = 0; i < text.size; i++) {
        const unsigned char *at = (const unsigned char *)text.data + i;
        if (*at < ' ' && *at != '\n' && *at != '\t' && *at != '\r') {
            mr_buf_printf(out, "&#%d;", CONTROL_PICTURES + *at);
        } else if (strchr("<>&\"'", *at)) {
            mr_buf_printf(out, "&#%d;", *at);
        } else if (reorders_text(at, text.size - i)) {
            mr_buf_puts(out, "�");
            i += 2;
        } else {
            mr_buf_add(out, at, 1);
        }
    }
}

static void html_thousands(mr_buf *out, long long number)
{
    if (number >= 1000)
        html_thousands(out, number / 1000);
    mr_buf_printf(out, number >= 1000 ? ",%03lld" : "%lld", number % 1000);
}

static void html_duration(mr_buf *out, long long ms)
{
    long long seconds = ms / 1000, minutes = seconds / 60;
    if (seconds < 1)
        mr_buf_printf(out, "%lld ms", ms);
    else if (minutes < 1)
        mr_buf_printf(out, "%lld.%lld s", seconds, ms % 1000 / 100);
    else if (minutes < 60)
        mr_buf_printf(out, "%lld min %lld s", minutes, seconds % 60);
    else
        mr_buf_printf(out, "%lld h %lld min", minutes / 60, minutes % 60);
}

static void html_number(mr_buf *out, char conversion, long long number)
{
    if (conversion == 'n')
        html_thousands(out, number);
    else if (conversion == 't')
        html_duration(out, number);
    else if (conversion == 'p')
        mr_buf_printf(out, "%lld.%02lld%%", number / 100, number % 100);
    else
        mr_buf_printf(out, "%lld", number);
}

void mr_html(mr_buf *out, const char *template, ...)
{
    va_list args;
    va_start(args, template);
    for (const char *at = template; *at; at++) {
        if (*at != '%')
            mr_buf_add(out, *at == '\'' ? "\"" : at, 1);
        else if (*++at == 's')
            html_escape(out, mr_text(va_arg(args, const char *)));
        else if (*at == 'b')
            html_escape(out, va_arg(args, mr_bytes));
        else
            html_number(out, *at, va_arg(args, int64_t));
    }
    va_end(args);
}

void mr_html_head(mr_buf *out, const char *title)
{
    const char *style = mr_join(mr_html_style, "\n");
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)style, strlen(style));
    const char *digest = mr_base64((mr_bytes){(const char *)hash, sizeof hash});
    mr_buf_printf(out,
                  "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">\n"
                  "<style>%s</style>\n",
                  digest, style);
    mr_html(out,
            "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
            "<title>%s</title></head>\n",
            title);
}
