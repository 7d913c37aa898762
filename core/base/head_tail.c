#include "base/head_tail.h"

#include <inttypes.h>

void mr_head_tail_add(mr_head_tail *ends, mr_bytes more)
{
    mr_buf *kept = ends->kept;
    mr_buf_add(kept, more.data, more.size);
    if (kept->size <= 3 * ends->each)
        return;
    size_t head = mr_utf8_prefix(mr_buf_bytes(kept), ends->each).size;
    size_t tail = mr_utf8_prefix(mr_buf_bytes(kept), kept->size - ends->each).size;
    memmove(kept->data + head, kept->data + tail, kept->size - tail);
    mr_buf_resize(kept, kept->size - (tail - head));
    ends->omitted += (int64_t)(tail - head);
}

mr_bytes mr_head_tail_join(mr_head_tail *ends, mr_bytes text, size_t limit)
{
    if (text.size <= limit && !ends->omitted)
        return text;
    size_t half = MR_MIN(limit, text.size) / 2;
    size_t head = mr_utf8_prefix(text, half).size, tail = text.size - half;
    while (tail < text.size && (text.data[tail] & 0xC0) == 0x80)
        tail++;
    ends->omitted += (int64_t)(tail - head);

    mr_buf *joined = mr_buf_new();
    mr_buf_add(joined, text.data, head);
    mr_buf_printf(joined, "%s[%" PRId64 " bytes left out]\n",
                  head && text.data[head - 1] != '\n' ? "\n" : "", ends->omitted);
    mr_buf_add(joined, text.data + tail, text.size - tail);
    return mr_buf_bytes(joined);
}
