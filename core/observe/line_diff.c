/* Myers's greedy search for the shortest edit, with a bound on its work. */
#include "observe/line_diff.h"

enum { LARGEST_COMPARED = 2 << 20, MOST_EDITS = 1000, MOST_COMPARISONS = 4 << 20 };
enum { CONTEXT_LINES = 3 };

typedef struct {
    mr_bytes *lines; /* each with its newline */
    bool *changed;
    long count;
} diff_side;

mr_bytes mr_take_line(mr_bytes *text)
{
    const char *newline = memchr(text->data, '\n', text->size);
    mr_bytes line = {text->data, newline ? (size_t)(newline - text->data) + 1 : text->size};
    *text = (mr_bytes){text->data + line.size, text->size - line.size};
    return line;
}

static diff_side split_side(mr_bytes text)
{
    size_t count = 0;
    for (mr_bytes rest = text; rest.size; count++)
        mr_take_line(&rest);
    diff_side side = {mr_alloc((count + 1) * sizeof(mr_bytes)), mr_alloc(count + 1), (long)count};
    for (size_t i = 0; i < count; i++)
        side.lines[i] = mr_take_line(&text);
    return side;
}

static bool same_line(mr_bytes a, mr_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/*
 * reach[d][i] is how far into the old text d edits lead when i of them are deletions. This says
 * whether the last of those edits is an insertion.
 */
static bool ends_by_inserting(long *const *link, long d, long i)
{
    return i == 0 || (i < d && link[d - 1][i - 1] < link[d - 1][i]);
}

static void mark_edits(diff_side *old, diff_side *new, long *const *link, long d, long i)
{
    for (; d > 0; d--) {
        if (ends_by_inserting(link, d, i))
            new->changed[link[d - 1][i] - (2 * i - (d - 1))] = true;
        else
            old->changed[link[d - 1][--i]] = true;
    }
}

static bool find_edits(diff_side *old, diff_side *new)
{
    long **link = (long **)mr_alloc((MOST_EDITS + 1) * sizeof *link), comparisons = 0;
    for (long d = 0; d <= MOST_EDITS; d++) {
        link[d] = mr_alloc((size_t)(d + 1) * sizeof **link);
        for (long i = 0; i <= d && comparisons < MOST_COMPARISONS; i++) {
            long x = 0;
            if (d > 0)
                x = ends_by_inserting(link, d, i) ? link[d - 1][i] : link[d - 1][i - 1] + 1;
            long y = x - (2 * i - d);
            while (x < old->count && y < new->count &&same_line(old->lines[x], new->lines[y]))
                x++, y++, comparisons++;
            link[d][i] = x;
            if (x == old->count && y == new->count) {
                mark_edits(old, new, link, d, i);
                return true;
            }
        }
    }
    return false;
}

static void put_diff_line(mr_buf *out, const char *sign, mr_bytes line)
{
    mr_buf_puts(out, sign);
    mr_buf_add(out, line.data, line.size);
    if (line.data[line.size - 1] != '\n')
        mr_buf_puts(out, "\n");
}

/* How many unchanged lines follow. */
static long common_run(const diff_side *old, const diff_side *new, long x, long y)
{
    long run = 0;
    while (x + run < old->count && !old->changed[x + run] && !new->changed[y + run])
        run++;
    return run;
}

static void put_hunks(mr_buf *out, const diff_side *old, const diff_side *new)
{
    for (long x = 0, y = 0; x < old->count || y < new->count;) {
        long run = common_run(old, new, x, y);
        bool is_first = x == 0 && y == 0, is_last = x + run == old->count && y + run == new->count;
        long trailing = is_first ? 0 : MR_MIN(run, CONTEXT_LINES);
        long leading = is_last ? 0 : MR_MIN(run - trailing, CONTEXT_LINES);
        for (long i = 0; i < trailing; i++)
            put_diff_line(out, " ", old->lines[x + i]);
        x += run, y += run;
        if (!is_last && (is_first || run > trailing + leading))
            mr_buf_printf(out, "@@ -%ld +%ld @@\n", x - leading + 1, y - leading + 1);
        for (long i = leading; i > 0; i--)
            put_diff_line(out, " ", old->lines[x - i]);
        while (old->changed[x])
            put_diff_line(out, "-", old->lines[x++]);
        while (new->changed[y])
            put_diff_line(out, "+", new->lines[y++]);
    }
}

void mr_line_diff(mr_buf *out, mr_bytes before, mr_bytes after)
{
    if (MR_MAX(before.size, after.size) > LARGEST_COMPARED) {
        mr_buf_printf(out, "\\ Too large to compare: %zu bytes became %zu.\n", before.size,
                      after.size);
        return;
    }
    MR_SCOPE;
    diff_side old = split_side(before), new = split_side(after);
    bool is_one_sided = !old.count || !new.count;
    if (is_one_sided || !find_edits(&old, &new)) {
        if (!is_one_sided)
            mr_buf_puts(out, "\\ Too many changes to match up: both versions follow.\n");
        memset(old.changed, true, (size_t)old.count);
        memset(new.changed, true, (size_t) new.count);
    }
    put_hunks(out, &old, &new);
}
