#include "form.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "command.h"
#include "memory.h"
#include "terminal.h"

static bool has_type(const moor_form_field *field, const char *type)
{
    return strcmp(field->type, type) == 0;
}

void print_field_prompt(const moor_form_field *field)
{
    for (size_t i = 0; field->values[i]; i++) {
        print(stderr, DIM, "  %zu. ", i + 1);
        print_inline(stderr, PLAIN, field->values[i], SIZE_MAX);
        print(stderr, PLAIN, "\n");
    }
    print_inline(stderr, YELLOW, field->title, SIZE_MAX);
    print(stderr, DIM, " (%s%sempty to skip)", has_type(field, "boolean") ? "y or n; " : "",
          has_type(field, "array") ? "commas between; " : "");
    print(stderr, YELLOW, ": ");
}

const char *json_string(const char *text)
{
    char *json = keep(calloc(strlen(text) * 6 + 3, 1)), *end = json;
    *end++ = '"';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            end += sprintf(end, "\\u%04x", (unsigned)*text);
        else
            *end++ = *text;
    }
    *end = '"';
    return json;
}

/* One of the field's values, by name or else by number, or any text if it has none. */
static const char *string_value(const moor_form_field *field, const char *typed)
{
    int64_t count = 0, number = parse_number(typed);
    for (; field->values[count]; count++)
        if (strcasecmp(field->values[count], typed) == 0)
            return json_string(field->values[count]);
    if (count == 0)
        return json_string(typed);
    return number >= 1 && number <= count ? json_string(field->values[number - 1]) : NULL;
}

static const char *array_value(const moor_form_field *field, const char *typed)
{
    const char *items = "";
    while (*(typed += strspn(typed, ", "))) {
        size_t length = strcspn(typed, ",");
        const char *item = string_value(field, format("%.*s", (int)length, typed));
        if (!item)
            return NULL;
        items = format("%s%s%s", items, *items ? "," : "", item);
        typed += length;
    }
    return format("[%s]", items);
}

const char *field_value(const moor_form_field *field, const char *typed)
{
    if (has_type(field, "array"))
        return array_value(field, typed);
    if (has_type(field, "boolean"))
        return parse_choice("y|Y|yes", typed)  ? "true"
               : parse_choice("n|N|no", typed) ? "false"
                                               : NULL;
    if (!has_type(field, "number") && !has_type(field, "integer"))
        return string_value(field, typed);
    char *end;
    double number =
        has_type(field, "number") ? strtod(typed, &end) : (double)strtoll(typed, &end, 10);
    return *end || !isfinite(number) ? NULL : format("%.17g", number);
}
