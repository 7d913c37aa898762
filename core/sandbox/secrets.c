#include "sandbox/secrets.h"

#include "sandbox/lifecycle.h"

#include <stdio.h>

#define SECRET_MARK "[secret]"

/*
 * Shorter values would turn up in ordinary text. In a secret that is JSON, such as a login file,
 * the long strings are tokens, and secrets in their own right.
 */
enum { SHORTEST_SECRET = 6, SHORTEST_TOKEN = 24 };

/* The sandbox can write its own copy, and each form costs a pass over all that is masked. */
enum { MOST_FORMS = 4096 };

int mr_check_variables(const char *const *map, const char *field)
{
    static const char allowed[] = "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    MR_EACH (const char, entry, map)
        if (entry[strspn(entry, allowed)] != '=' || (*entry >= '0' && *entry <= '9'))
            return mr_fail(MOOR_INVALID, "%s: \"%.100s\" is not a variable's name", field,
                           mr_map_name(entry));
    return 0;
}

const char *const *mr_map_names(const char *const *map)
{
    mr_list *names = mr_list_new();
    MR_EACH (const char, entry, map)
        mr_list_add(names, mr_map_name(entry));
    return mr_items(names);
}

const char *mr_secrets_path(const mr_sandbox *sandbox, const char *file)
{
    return mr_sandbox_state(sandbox, mr_format("secrets/%s", file));
}

/* The size shows whether a host died while it was sending it. */
int mr_sandbox_save(const mr_sandbox *sandbox, const char *what, const char *path, mr_bytes text)
{
    mr_script save = {
        .what = what,
        .text =
            "umask 077; mkdir -p \"${1%/*}\" && cat >\"$1.$$\" &&\n"
            "[ $(wc -c <\"$1.$$\") -eq \"$2\" ] && mv -f \"$1.$$\" \"$1\"",
        .args = MOOR_LIST(path, mr_format("%zu", text.size)),
        .input = text,
    };
    return mr_sandbox_script(sandbox, &save, NULL);
}

int mr_secrets_save(const mr_sandbox *sandbox, const char *file, const char *const *secrets)
{
    MR_SCOPE;
    mr_buf *text = mr_buf_new();
    MR_EACH (const char, entry, secrets)
        mr_buf_printf(text, "export %s\n", mr_shell_quote(entry));
    return mr_sandbox_save(sandbox, "saving the secrets", mr_secrets_path(sandbox, file),
                           mr_buf_bytes(text));
}

int mr_secrets_add(const mr_sandbox *sandbox, const char *file, const char *const *secrets)
{
    const char *more = mr_random_id();
    MR_TRY(mr_secrets_save(sandbox, more, secrets));
    mr_script add = {"adding the secrets", "umask 077; cat \"$1\" >>\"$2\" && rm \"$1\"",
                     MOOR_LIST(mr_secrets_path(sandbox, more), mr_secrets_path(sandbox, file))};
    return mr_sandbox_script(sandbox, &add, NULL);
}

int mr_secrets_copy(const mr_sandbox *from, const char *from_file, const mr_sandbox *to,
                    const char *to_file)
{
    MR_SCOPE;
    mr_script load = {"reading the secrets", "[ ! -f \"$1\" ] || cat \"$1\"",
                      MOOR_LIST(mr_secrets_path(from, from_file))};
    mr_bytes text;
    MR_TRY(mr_sandbox_script(from, &load, &text));
    return mr_sandbox_save(to, "saving the secrets", mr_secrets_path(to, to_file), text);
}

/* Longest first, so that a secret which contains another goes whole. */
static void add_form(mr_mask *mask, const char *form)
{
    mr_list *forms = mask->forms;
    if (forms->count > MOST_FORMS || mr_table_get(mask->known, form))
        return;
    mr_table_set(mask->known, form, mask);
    mr_list_add(forms, form);
    size_t size = strlen(form);
    for (size_t i = forms->count - 1; i && strnlen(forms->items[i - 1], size) < size; i--) {
        forms->items[i] = forms->items[i - 1];
        forms->items[i - 1] = (void *)form;
    }
}

static void add_tokens(mr_mask *mask, const mr_json *json)
{
    if (mr_json_is(json, MR_JSON_STRING) && strlen(json->text.data) >= SHORTEST_TOKEN)
        add_form(mask, json->text.data);
    MR_JSON_EACH (member, json)
        add_tokens(mask, member);
}

static void add_secret(mr_mask *mask, const char *value)
{
    const mr_json *json;
    value = mr_trim(mr_text(value));
    if (strlen(value) >= SHORTEST_SECRET)
        add_form(mask, value);
    if (*value == '{' && mr_json_parse(mr_text(value), &json) == 0)
        add_tokens(mask, json);
}

mr_mask *mr_mask_new(const char *const *secrets)
{
    mr_failure before = *mr_failed();
    mr_mask *mask = MR_NEW(mr_mask);
    *mask = (mr_mask){mr_list_new(), mr_table_new()};
    MR_EACH (const char, entry, secrets)
        add_secret(mask, strchr(entry, '=') + 1);
    *mr_failed() = before;
    return mask;
}

int mr_mask_check(const mr_mask *mask)
{
    if (mask->forms->count > MOST_FORMS)
        return mr_fail(MOOR_LIMIT, "the sandbox has more than %d secrets to mask", MOST_FORMS);
    return 0;
}

int mr_secrets_load(const mr_sandbox *sandbox, const char *file, const char *const *names,
                    mr_list *secrets)
{
    if (mr_length(names) == 0)
        return 0;
    mr_list *args = mr_list_new();
    mr_list_add(args, mr_secrets_path(sandbox, file));
    mr_list_extend(args, names);
    mr_script read_back = {
        .what = "reading the sandbox's secrets",
        .text =
            "[ -f \"$1\" ] || exit 0; . \"$1\"; shift\n"
            "while [ $# -gt 0 ]; do eval \"printf '%s\\\\000' \\\"\\${$1}\\\"\"; shift; done",
        .args = mr_items(args),
    };
    mr_bytes values;
    int code = mr_sandbox_script(mr_sandbox_passive(sandbox), &read_back, &values);
    if (mr_sandbox_slept_through(sandbox, code))
        code = mr_sandbox_script(sandbox, &read_back, &values);
    MR_TRY(code);
    mr_list *pieces = mr_split(values, '\0');
    for (size_t i = 0; i < MR_MIN(pieces->count, mr_length(names)); i++)
        mr_list_add(secrets, mr_format("%s=%s", names[i], (const char *)pieces->items[i]));
    return 0;
}

int mr_mask_load(mr_mask *mask, const mr_sandbox *sandbox, const char *file,
                 const char *const *names)
{
    mr_list *secrets = mr_list_new();
    MR_TRY(mr_secrets_load(sandbox, file, names, secrets));
    MR_EACH (const char, entry, mr_items(secrets))
        add_secret(mask, strchr(entry, '=') + 1);
    return mr_mask_check(mask);
}

mr_bytes mr_mask_text(const mr_mask *mask, mr_bytes text)
{
    MR_EACH (const char, form, mr_items(mask->forms)) {
        size_t size = strlen(form);
        mr_buf *masked = NULL;
        for (const char *at; text.size && (at = memmem(text.data, text.size, form, size));) {
            size_t before = (size_t)(at - text.data);
            masked = masked ? masked : mr_buf_new();
            mr_buf_add(masked, text.data, before);
            mr_buf_puts(masked, SECRET_MARK);
            text = (mr_bytes){at + size, text.size - before - size};
        }
        if (masked) {
            mr_buf_add(masked, text.data, text.size);
            text = mr_buf_bytes(masked);
        }
    }
    return text;
}

/* Returns whether it changed anything. */
static bool mask_tree(const mr_mask *mask, mr_json *json)
{
    const char *key = json->key.data, *text = json->text.data;
    json->key = mr_mask_text(mask, json->key);
    if (json->kind == MR_JSON_STRING)
        json->text = mr_mask_text(mask, json->text);
    bool changed = json->key.data != key || json->text.data != text;
    for (mr_json *member = json->first; member; member = member->next)
        changed |= mask_tree(mask, member);
    return changed;
}

mr_bytes mr_mask_json(const mr_mask *mask, mr_bytes json)
{
    /* Without an escape to hide it, a secret that is not in the text is in none of its strings. */
    if (mask->forms->count == 0 ||
        (!memchr(json.data, '\\', json.size) && mr_mask_text(mask, json).data == json.data))
        return json;
    const mr_json *tree;
    if (mr_json_parse(json, &tree))
        return mr_mask_text(mask, json);
    return mask_tree(mask, (mr_json *)tree) ? mr_text(mr_json_text(tree)) : json;
}

int mr_mask_failure(const mr_mask *mask)
{
    mr_failure *failure = mr_failed();
    const char *message = mr_mask_text(mask, mr_text(mr_strdup(failure->message))).data;
    mr_bytes err = mr_mask_text(mask, mr_text(mr_strdup(failure->err)));
    snprintf(failure->message, sizeof failure->message, "%s", message);
    return mr_with_stderr(err.data, err.size);
}
