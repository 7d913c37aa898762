#include "sandbox/mask.h"

#include <stdio.h>

#include "base/json_write.h"

/* The sandbox can write its own copy, and each secret costs a pass over all that is masked. */
enum { MOST_SECRETS = 4096, LONGEST_UNFINISHED = 16 << 10, SHORTEST_PART = 16 };

/* A part's spellings in JSON are numbered by adding these, so that no other number moves. */
#define PART_AS_JSON (INT64_C(1) << 32)
#define PART_AS_ASCII_JSON (INT64_C(2) << 32)

struct mr_search {
    const mr_mask *mask;
    mr_bytes text;
    size_t from;
    size_t starts[]; /* where each secret was last found, so that no part is searched twice */
};

/* Longest first, so that a secret which contains another goes whole. */
static void add_value(mr_mask *mask, mr_secret *next, const char *value)
{
    mr_list *secrets = mask->secrets;
    int64_t part = next->part++;
    bool is_escaped = part >= PART_AS_JSON;
    if ((!is_escaped && secrets->count - mask->escaped > MOST_SECRETS) ||
        mr_table_get(mask->known, value))
        return;
    mask->escaped += is_escaped;
    mr_secret *secret = MR_NEW(mr_secret);
    *secret = (mr_secret){next->name, mr_text(value), next->entry, part};
    mr_table_set(mask->known, value, secret);
    mr_list_add(secrets, secret);
    for (size_t i = secrets->count - 1; i; i--) {
        if (((const mr_secret *)secrets->items[i - 1])->value.size >= secret->value.size)
            break;
        secrets->items[i] = secrets->items[i - 1];
        secrets->items[i - 1] = secret;
    }
}

/* Line numbers, a diff's signs or other line endings break up a key, and leave each line whole. */
static void add_with_lines(mr_mask *mask, mr_secret *next, const char *value)
{
    add_value(mask, next, value);
    char *rest = strchr(value, '\n') ? mr_strdup(value) : NULL;
    for (const char *word; (word = strsep(&rest, " \t\r\n\"',"));)
        if (strlen(word) >= SHORTEST_PART && word[strlen(word) - 1] != ':')
            add_value(mask, next, word);
}

static void add_tokens(mr_mask *mask, mr_secret *next, const mr_json *json)
{
    if (mr_json_is(json, MR_JSON_STRING) && strlen(json->text.data) >= MR_SHORTEST_TOKEN)
        add_with_lines(mask, next, json->text.data);
    MR_JSON_EACH (member, json)
        add_tokens(mask, next, member);
}

/* Writes a character of valid UTF-8 as JSON's escapes, and returns what follows it. */
static const unsigned char *add_unicode_escape(mr_buf *out, const unsigned char *at)
{
    int more = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0);
    unsigned code = *at++ & (more ? 0x3fU >> more : 0x7fU);
    while (more--)
        code = code << 6 | (*at++ & 0x3fU);
    if (code > 0xffff)
        mr_buf_printf(out, "\\u%04x", 0xd800 + ((code - 0x10000) >> 10));
    mr_buf_printf(out, "\\u%04x", code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
    return at;
}

/* As jq and JavaScript write it, or in ASCII as Python does. Snapshots rely on every byte. */
static const char *spell_as_json(const char *value, bool in_ascii)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    mr_buf *out = mr_buf_new();
    for (const unsigned char *at = (const unsigned char *)value; *at;) {
        const char *found = strchr(special, *at);
        if (found) {
            mr_buf_printf(out, "\\%c", letters[found - special]);
            at++;
        } else if (*at < ' ' || (in_ascii && *at > '~')) {
            at = add_unicode_escape(out, at);
        } else {
            mr_buf_add(out, at++, 1);
        }
    }
    return out->data;
}

static void add_json_spellings(mr_mask *mask, const mr_secret *secret)
{
    if (mr_json_plain_length(secret->value) == secret->value.size)
        return;
    mr_secret next = *secret;
    next.part = secret->part + PART_AS_JSON;
    add_value(mask, &next, spell_as_json(secret->value.data, false));
    next.part = secret->part + PART_AS_ASCII_JSON;
    if (mr_utf8_valid(secret->value))
        add_value(mask, &next, spell_as_json(secret->value.data, true));
}

static mr_list *literal_secrets(const mr_mask *mask)
{
    mr_list *literal = mr_list_new();
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets))
        if (secret->part < PART_AS_JSON)
            mr_list_add(literal, secret);
    return literal;
}

const mr_mask *mr_mask_literal(const mr_mask *mask)
{
    mr_mask *literal = MR_NEW(mr_mask);
    *literal = (mr_mask){literal_secrets(mask), mask->known};
    return literal;
}

/* The spellings come last, so that one which is also a value leaves that value its number. */
void mr_mask_add(mr_mask *mask, const char *const *secrets)
{
    size_t count = mask->secrets->count;
    mr_failure before = *mr_failed();
    MR_EACH (const char, entry, secrets) {
        const char *value = mr_trim(mr_text(strchr(entry, '=') + 1));
        mr_secret next = {mr_map_name(entry), .entry = entry};
        const mr_json *json;
        if (strlen(value) < MR_SHORTEST_SECRET)
            continue;
        if (*value == '{' && mr_json_parse(mr_text(value), &json) == 0) {
            add_value(mask, &next, value);
            add_tokens(mask, &next, json);
        } else {
            add_with_lines(mask, &next, value);
        }
    }
    MR_EACH (const mr_secret, secret,
             mask->secrets->count > count ? mr_items(literal_secrets(mask)) : NULL)
        add_json_spellings(mask, secret);
    *mr_failed() = before;
}

mr_mask *mr_mask_new(const char *const *secrets)
{
    mr_mask *mask = MR_NEW(mr_mask);
    *mask = (mr_mask){mr_list_new(), mr_table_new()};
    mr_mask_add(mask, secrets);
    return mask;
}

int mr_mask_check(const mr_mask *mask)
{
    if (mask->secrets->count - mask->escaped > MOST_SECRETS)
        return mr_fail(MOOR_LIMIT, "the sandbox has more than %d secrets to mask", MOST_SECRETS);
    return 0;
}

size_t mr_secret_number(mr_list *secrets, const mr_secret *secret)
{
    size_t number = 0;
    while (number < secrets->count && secrets->items[number] != secret)
        number++;
    if (number == secrets->count)
        mr_list_add(secrets, secret);
    return number;
}

/* The text's size if there is none. */
static size_t next_start(mr_bytes text, size_t from, const mr_secret *secret)
{
    mr_bytes value = secret->value;
    const char *at = text.size - from < value.size
                         ? NULL
                         : memmem(text.data + from, text.size - from, value.data, value.size);
    return at ? (size_t)(at - text.data) : text.size;
}

mr_search *mr_search_new(const mr_mask *mask, mr_bytes text)
{
    mr_search *search = mr_alloc(sizeof *search + mask->secrets->count * sizeof(size_t));
    search->mask = mask;
    search->text = text;
    for (size_t i = 0; i < mask->secrets->count; i++)
        search->starts[i] = next_start(text, 0, mask->secrets->items[i]);
    return search;
}

mr_match mr_search_next(mr_search *search)
{
    const mr_list *secrets = search->mask->secrets;
    mr_match first = {NULL, search->text.size, search->text.size};
    for (size_t i = 0; i < secrets->count; i++) {
        const mr_secret *secret = secrets->items[i];
        if (search->starts[i] < search->from)
            search->starts[i] = next_start(search->text, search->from, secret);
        if (search->starts[i] < first.start)
            first = (mr_match){secret, search->starts[i], search->starts[i] + secret->value.size};
    }
    search->from = first.end;
    return first;
}

mr_match mr_mask_unfinished(const mr_mask *mask, mr_bytes text)
{
    mr_match longest = {NULL, text.size, text.size};
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets)) {
        const char *value = secret->value.data;
        size_t most = MR_MIN(secret->value.size - 1, (size_t)LONGEST_UNFINISHED);
        for (size_t at = text.size - MR_MIN(most, text.size); at < longest.start; at++)
            if (text.data[at] == *value && memcmp(text.data + at, value, text.size - at) == 0)
                longest = (mr_match){secret, at, text.size};
    }
    return longest;
}

size_t mr_mask_settled(const mr_mask *mask, mr_bytes text)
{
    MR_SCOPE;
    size_t settled = mr_mask_unfinished(mask, text).start;
    mr_search *search = mr_search_new(mask, text);
    for (mr_match match; (match = mr_search_next(search)).start < settled;) {
        mr_bytes rest = {text.data + match.end, text.size - match.end};
        if (match.end > settled)
            settled = match.end + mr_mask_unfinished(mask, rest).start;
    }
    return settled;
}

const mr_secret *mr_mask_find(const mr_mask *mask, mr_bytes text)
{
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets))
        if (next_start(text, 0, secret) < text.size)
            return secret;
    return NULL;
}

/* Ids are made from what this gives, so even where secrets overlap it must never change. */
mr_bytes mr_mask_text(const mr_mask *mask, mr_bytes text)
{
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets)) {
        mr_buf *masked = NULL;
        size_t from = 0;
        for (size_t at; (at = next_start(text, from, secret)) < text.size;) {
            masked = masked ? masked : mr_buf_new();
            mr_buf_add(masked, text.data + from, at - from);
            mr_buf_puts(masked, MR_SECRET_MARK);
            from = at + secret->value.size;
        }
        if (masked) {
            mr_buf_add(masked, text.data + from, text.size - from);
            text = mr_buf_bytes(masked);
        }
    }
    return text;
}

bool mr_mask_tree(const mr_mask *mask, mr_json *json)
{
    const char *key = json->key.data, *text = json->text.data;
    json->key = mr_mask_text(mask, json->key);
    if (json->kind == MR_JSON_STRING || json->kind == MR_JSON_NUMBER)
        json->text = mr_mask_text(mask, json->text);
    json->kind = json->text.data != text ? MR_JSON_STRING : json->kind;
    bool changed = json->key.data != key || json->text.data != text;
    for (mr_json *member = json->first; member; member = member->next)
        changed |= mr_mask_tree(mask, member);
    return changed;
}

/* Without an escape to hide it, a secret that is not in the text is in none of its strings. */
bool mr_mask_may_find(const mr_mask *mask, mr_bytes json)
{
    return mask->secrets->count && (memchr(json.data, '\\', json.size) || mr_mask_find(mask, json));
}

mr_bytes mr_mask_json(const mr_mask *mask, mr_bytes json)
{
    const mr_json *tree;
    if (!mr_mask_may_find(mask, json))
        return json;
    if (mr_json_parse(json, &tree))
        return mr_mask_text(mask, json);
    return mr_mask_tree(mask, (mr_json *)tree) ? mr_text(mr_json_text(tree)) : json;
}

static int refuse_in_tree(const mr_mask *mask, const char *what, const mr_json *json)
{
    const mr_secret *in_key = mr_mask_find(mask, json->key);
    const mr_secret *secret =
        in_key && in_key->value.size >= MR_SHORTEST_TOKEN ? in_key : mr_mask_find(mask, json->text);
    if (secret && secret->value.size >= MR_LONG_SECRET)
        return mr_fail(MOOR_INVALID,
                       "%s would be stored, and it holds the value of a secret, %.200s; give the "
                       "secret's name instead",
                       what, secret->name);
    MR_JSON_EACH (member, json)
        MR_TRY(refuse_in_tree(mask, what, member));
    return 0;
}

int mr_mask_refuse(const mr_mask *mask, const char *what, const char *json)
{
    MR_SCOPE;
    const mr_json *tree;
    if (!mr_mask_may_find(mask, mr_text(json)))
        return 0;
    MR_TRY(mr_json_parse(mr_text(json), &tree));
    return refuse_in_tree(mask, what, tree);
}

int mr_mask_refuse_map(const mr_mask *mask, const char *what, const char *const *map)
{
    MR_SCOPE;
    MR_EACH (const char, entry, map)
        MR_TRY(refuse_in_tree(mask, mr_format("%s: %.100s", what, mr_map_name(entry)),
                              &(mr_json){.text = mr_text(strchr(entry, '=') + 1)}));
    return 0;
}

int mr_mask_failure(const mr_mask *mask)
{
    mr_failure *failure = mr_failed();
    const char *message = mr_mask_text(mask, mr_text(mr_strdup(failure->message))).data;
    mr_bytes err = mr_mask_text(mask, mr_text(mr_strdup(failure->err)));
    snprintf(failure->message, sizeof failure->message, "%s", message);
    return mr_with_stderr(err.data, err.size);
}
