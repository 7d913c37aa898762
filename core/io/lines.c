#include "io/lines.h"

struct mr_lines {
    mr_source source;
    size_t limit;
    mr_bytes unread;
    bool began, after_cr;
    mr_buf *line, *type, *id, *data;
};

mr_lines *mr_lines_new(mr_source source, size_t limit)
{
    mr_lines *lines = MR_NEW(mr_lines);
    *lines = (mr_lines){.source = source,
                        .limit = limit,
                        .line = mr_buf_new(),
                        .type = mr_buf_new(),
                        .id = mr_buf_new(),
                        .data = mr_buf_new()};
    return lines;
}

static mr_bytes bytes_after(mr_bytes bytes, size_t count)
{
    return (mr_bytes){bytes.data + count, bytes.size - count};
}

static int add_within_limit(const mr_lines *lines, mr_buf *buf, const char *data, size_t size)
{
    if (size > lines->limit - buf->size)
        return mr_fail(MOOR_LIMIT, "the stream has a line or an event of over %zu bytes",
                       lines->limit);
    mr_buf_add(buf, data, size);
    return 0;
}

/* Moves unread bytes, of which there are some, to the line, and says whether that ended it. */
static int extend_line(mr_lines *lines, bool *ended)
{
    mr_bytes rest = bytes_after(lines->unread, lines->after_cr && *lines->unread.data == '\n');
    size_t size = 0;
    while (size < rest.size && rest.data[size] != '\n' && rest.data[size] != '\r')
        size++;
    *ended = size < rest.size;
    lines->after_cr = *ended && rest.data[size] == '\r';
    lines->unread = bytes_after(rest, size + *ended);
    return add_within_limit(lines, lines->line, rest.data, size);
}

int mr_lines_read(mr_lines *lines, mr_bytes *line)
{
    *line = (mr_bytes){0};
    mr_buf_drop(lines->line, lines->line->size);
    for (bool ended = false; !ended;) {
        if (lines->unread.size == 0)
            MR_TRY(lines->source.read(lines->source.self, &lines->unread));
        if (lines->unread.size == 0)
            return 0;
        MR_TRY(extend_line(lines, &ended));
    }
    *line = lines->began ? mr_buf_bytes(lines->line) : mr_without_bom(mr_buf_bytes(lines->line));
    lines->began = true;
    return 0;
}

static bool is_field(mr_bytes line, const char *name, mr_bytes *value)
{
    size_t size = strlen(name);
    if (!mr_after(line.data, name) || (size < line.size && line.data[size] != ':'))
        return false;
    size += size < line.size;
    *value = bytes_after(line, size + (line.data[size] == ' '));
    return true;
}

int mr_lines_read_event(mr_lines *lines, mr_sse_event *event)
{
    *event = (mr_sse_event){0};
    mr_buf_drop(lines->type, lines->type->size);
    mr_buf_drop(lines->data, lines->data->size);
    for (bool has_data = false;;) {
        mr_bytes line, value;
        MR_TRY(mr_lines_read(lines, &line));
        if (!line.data)
            return 0;
        if (line.size == 0 && has_data)
            break;
        if (line.size == 0) {
            mr_buf_set(lines->type, line);
        } else if (is_field(line, "data", &value)) {
            MR_TRY(add_within_limit(lines, lines->data, "\n", has_data));
            MR_TRY(add_within_limit(lines, lines->data, value.data, value.size));
            has_data = true;
        } else if (is_field(line, "event", &value)) {
            mr_buf_set(lines->type, value);
        } else if (is_field(line, "id", &value) && strlen(value.data) == value.size) {
            mr_buf_set(lines->id, value);
        }
    }
    *event = (mr_sse_event){*lines->type->data ? lines->type->data : "message", lines->id->data,
                            mr_buf_bytes(lines->data)};
    return 0;
}
