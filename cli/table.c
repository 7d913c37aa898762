#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "memory.h"
#include "terminal.h"

/* A wider cell stays whole, since it may be an id, but pushes along only its own row. */
enum { WIDEST_COLUMN = 48 };

table table_new(const char *const *headings)
{
    table rows = {0};
    while (headings[rows.columns])
        rows.columns++;
    table_add(&rows, headings);
    return rows;
}

void table_add(table *rows, const char *const *cells)
{
    if (rows->count + rows->columns > rows->capacity) {
        rows->capacity = 2 * rows->capacity + rows->columns;
        rows->cells = checked(reallocarray(rows->cells, rows->capacity, sizeof *rows->cells));
    }
    for (size_t i = 0; i < rows->columns; i++)
        rows->cells[rows->count++] = checked(strdup(cells[i] ? cells[i] : "-"));
}

void table_finish(table *rows)
{
    size_t *widths = checked(calloc(rows->columns, sizeof *widths));
    for (size_t i = 0; i < rows->count; i++) {
        size_t width = text_width(rows->cells[i]);
        if (width > widths[i % rows->columns] && width <= WIDEST_COLUMN)
            widths[i % rows->columns] = width;
    }
    for (size_t i = 0; i < rows->count; i++) {
        size_t column = i % rows->columns, width = text_width(rows->cells[i]);
        print_inline(stdout, i < rows->columns ? BOLD : PLAIN, rows->cells[i], SIZE_MAX);
        if (column + 1 < rows->columns)
            printf("%*s", (int)(width < widths[column] ? widths[column] - width : 0) + 2, "");
        else
            putchar('\n');
        free(rows->cells[i]);
    }
    free(widths);
    free(rows->cells);
}

const char *local_time(int64_t milliseconds)
{
    static char text[32];
    time_t seconds = milliseconds / 1000;
    struct tm parts;
    if (!localtime_r(&seconds, &parts))
        return "-";
    strftime(text, sizeof text, "%F %T", &parts);
    return text;
}
