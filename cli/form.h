/* The fields of an agent's question, as a person fills them in. */
#ifndef CLI_FORM_H
#define CLI_FORM_H

#include <moorage.h>

void print_field_prompt(const moor_form_field *field);

/* What was typed, as JSON of the field's type, or NULL if it is not a value of the field. */
const char *field_value(const moor_form_field *field, const char *typed);

const char *json_string(const char *text);

#endif
