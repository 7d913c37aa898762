#include "io/lines.h"

#include <stdlib.h>

#include "support.h"

typedef struct {
    mr_bytes rest;
    size_t step;
} trickle;

static int read_trickle(void *self, mr_bytes *piece)
{
    trickle *source = self;
    *piece = (mr_bytes){source->rest.data, MR_MIN(source->step, source->rest.size)};
    source->rest = (mr_bytes){piece->data + piece->size, source->rest.size - piece->size};
    return 0;
}

/* Each event as TYPE/ID/DATA and a semicolon, then any failure. */
static const char *events_in(const char *text, size_t step)
{
    trickle source = {mr_text(text), step};
    mr_lines *lines = mr_lines_new((mr_source){read_trickle, &source}, 16);
    mr_buf *seen = mr_buf_new();
    mr_sse_event event;
    int code;
    while (!(code = mr_lines_read_event(lines, &event)) && event.data.data)
        mr_buf_printf(seen, "%s/%s/%s;", event.type, event.id, event.data.data);
    return mr_format("%s%s", seen->data, code == MOOR_LIMIT ? "limit" : "");
}

TASK_TEST(lines, make_events)
{
    static const char *const cases[][2] = {
        {"event: a\nid: 1\ndata: x\n\ndata:y\n\n", "a/1/x;message/1/y;"},
        {"\xef\xbb\xbf"
         "data: x\r\ndata:  y\r\n\r\n",
         "message//x\n y;"},
        {": hello\r\revent: a\r\rdata\r\rdatabase: x\r\r", "message//;"},
        {"data: x\n\ndata: cut\n", "message//x;"},
        {"data: 12345678901\n\n", "limit"},
        {"data: 12345678\ndata: 12345678\n\n", "limit"},
    };
    for (size_t i = 0; i < MR_COUNT(cases); i++)
        for (size_t step = 1; step < 50; step += 6)
            CHECK_TEXT(events_in(cases[i][0], step), cases[i][1]);
    return 0;
}

TASK_TEST(lines, do_not_depend_on_how_bytes_arrive)
{
    static const char *const words[] = {"data", "id", "event", ":", " ", "\n", "\n", "\r", "x"};
    unsigned seed = 7;
    for (int round = 0; round < 2000; round++) {
        MR_SCOPE;
        mr_buf *text = mr_buf_new();
        for (int i = 0; i < 40; i++)
            mr_buf_puts(text, words[(size_t)rand_r(&seed) % MR_COUNT(words)]);
        CHECK_TEXT(events_in(text->data, 1 + (size_t)round % 5), events_in(text->data, SIZE_MAX));
    }
    return 0;
}
