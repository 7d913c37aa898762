#include "sandbox/secrets.h"

#include "sandbox/lifecycle.h"
#include "sandbox/origin.h"

#define REPLACED_SUFFIX ".replaced"

enum { MOST_REPLACED = 64 };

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

int mr_secrets_report_short(const char *const *secrets, const char *const *told,
                            const mr_progress *progress)
{
    MR_SCOPE;
    MR_EACH (const char, entry, secrets) {
        size_t size = strlen(mr_trim(mr_text(strchr(entry, '=') + 1)));
        if (size && size < MR_SHORTEST_SECRET && !mr_contains(told, mr_map_name(entry)))
            MR_TRY(mr_report(
                progress, "secrets",
                mr_format("The value of %s is too short to be masked.", mr_map_name(entry))));
    }
    return 0;
}

const char *mr_secrets_path(const mr_sandbox *sandbox, const char *file)
{
    return mr_sandbox_state(sandbox, mr_format("secrets/%s", file));
}

int mr_sandbox_save(const mr_sandbox *sandbox, const char *what, const char *path, mr_bytes text)
{
    mr_script save = {what, mr_sh_secrets_save, MOOR_LIST(path, mr_format("%zu", text.size)), text};
    return mr_sandbox_script(sandbox, &save, NULL);
}

static void count_saving(mr_origin *origin, const void *unused)
{
    (void)unused;
    origin->secrets_saved += origin->is_whole;
}

int mr_secrets_save(const mr_sandbox *sandbox, const char *file, const char *const *secrets)
{
    MR_SCOPE;
    mr_buf *text = mr_buf_new();
    MR_EACH (const char, entry, secrets)
        mr_buf_printf(text, "export %s\n", mr_shell_quote(entry));
    MR_TRY(mr_sandbox_save(sandbox, "saving the secrets", mr_secrets_path(sandbox, file),
                           mr_buf_bytes(text)));
    return mr_origin_amend(sandbox, count_saving, NULL);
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

/* It leaves a paused sandbox as it is, where its provider allows. */
static int read_without_waking(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *out)
{
    int code = mr_sandbox_script(mr_sandbox_passive(sandbox), script, out);
    return mr_box_slept_through(&sandbox->box, code) ? mr_sandbox_script(sandbox, script, out)
                                                     : code;
}

int mr_secrets_load(const mr_sandbox *sandbox, const char *file, const char *const *names,
                    mr_list *secrets)
{
    if (mr_length(names) == 0)
        return 0;
    mr_script read_back = {"reading the sandbox's secrets", mr_sh_secrets_values,
                           mr_concat(MOOR_LIST(mr_secrets_path(sandbox, file)), names)};
    mr_bytes values;
    MR_TRY(read_without_waking(sandbox, &read_back, &values));
    mr_list *pieces = mr_split(values, '\0');
    for (size_t i = 0; i < MR_MIN(pieces->count, mr_length(names)); i++)
        mr_list_add(secrets, mr_format("%s=%s", names[i], (const char *)pieces->items[i]));
    return 0;
}

/* Undoes the shell's quoting in lines of `export 'NAME=value'`. */
static const char *const *parse_exports(const char *text)
{
    mr_list *entries = mr_list_new();
    mr_buf *line = mr_buf_new();
    for (bool quoted = false; *text; text++) {
        if (*text == '\'') {
            quoted = !quoted;
        } else if (quoted || *text != '\n') {
            text += !quoted && *text == '\\' && text[1];
            mr_buf_add(line, text, 1);
        } else {
            const char *entry = mr_after(line->data, "export ");
            if (entry && strchr(entry, '='))
                mr_list_add(entries, mr_strdup(entry));
            mr_buf_resize(line, 0);
        }
    }
    return mr_items(entries);
}

int mr_secrets_load_all(const mr_sandbox *sandbox, const char *prefix, const char *const **out)
{
    mr_script load = {"reading the sandbox's secrets", mr_sh_secrets_files,
                      MOOR_LIST(mr_secrets_path(sandbox, prefix))};
    mr_bytes text;
    MR_TRY(read_without_waking(sandbox, &load, &text));
    *out = parse_exports(mr_memdup(text.data, text.size));
    return 0;
}

int mr_secrets_replace(const mr_sandbox *sandbox, const char *file, const char *const *secrets)
{
    MR_SCOPE;
    const char *const *before;
    mr_list *replaced = mr_list_new();
    MR_TRY(mr_secrets_load_all(sandbox, file, &before));
    MR_EACH (const char, entry, before)
        if (replaced->count < MOST_REPLACED && strchr(entry, '=')[1] &&
            !mr_contains(secrets, entry) && !mr_contains(mr_items(replaced), entry))
            mr_list_add(replaced, entry);
    if (replaced->count)
        MR_TRY(mr_secrets_save(sandbox, mr_format("%s" REPLACED_SUFFIX, file), mr_items(replaced)));
    return mr_secrets_save(sandbox, file, secrets);
}

int mr_mask_load_offline(mr_mask *mask, const mr_sandbox *sandbox, const char *file)
{
    const char *path = mr_secrets_path(sandbox, file);
    mr_bytes current, replaced;
    MR_TRY(mr_box_read_offline(&sandbox->box, path, &current));
    MR_TRY(mr_box_read_offline(&sandbox->box, mr_format("%s" REPLACED_SUFFIX, path), &replaced));
    mr_mask_add(mask, parse_exports(mr_format("%s%s", current.data, replaced.data)));
    return mr_mask_check(mask);
}

int mr_secrets_count_saved(const mr_sandbox *sandbox, int64_t *count)
{
    MR_SCOPE;
    mr_origin origin;
    MR_TRY(mr_origin_load(sandbox, &origin));
    *count = origin.is_whole ? origin.secrets_saved : -1;
    return 0;
}

int mr_mask_load_all(mr_mask *mask, const mr_sandbox *sandbox)
{
    const char *const *secrets;
    MR_TRY(mr_secrets_load_all(sandbox, "", &secrets));
    mr_mask_add(mask, secrets);
    return mr_mask_check(mask);
}

int mr_mask_load(mr_mask *mask, const mr_sandbox *sandbox)
{
    int64_t saved;
    MR_TRY(mr_secrets_count_saved(sandbox, &saved));
    return saved || mr_length(sandbox->record.secret_names) ? mr_mask_load_all(mask, sandbox)
                                                            : mr_mask_check(mask);
}
