#include "sandbox/identity.h"

#include <inttypes.h>
#include <unistd.h>

#include "io/fd.h"
#include "sandbox/files/paths.h"
#include "sandbox/network.h"
#include "sandbox/placement.h"
#include "sandbox/workspace/includes.h"
#include "sandbox/workspace/manifest.h"

typedef struct {
    const mr_sandbox *sandbox;
    const moor_sandbox_options *options;
    const mr_workspace *workspace;
    mr_origin origin;
} identity_check;

const char *mr_differences(const mr_client *client, const mr_record_kind *kind, const char *id)
{
    return mr_table_get(client->differences, mr_format("%s/%s", kind->name, id));
}

void mr_differences_note(mr_client *client, const mr_record_kind *kind, const char *id,
                         const char *const *names)
{
    const char *subject = mr_format("%s/%s", kind->name, id);
    if (!mr_length(names)) {
        mr_table_remove(client->differences, subject);
        return;
    }
    /* After a deploy every sandbox differs in the same way, so one copy of the text serves all. */
    const char *text = mr_join(names, ", ");
    char *lasting = mr_table_get(client->difference_texts, text);
    if (!lasting) {
        MR_WITHIN(&client->arena);
        lasting = mr_strdup(text);
        mr_table_set(client->difference_texts, text, lasting);
    }
    mr_table_set(client->differences, subject, lasting);
}

static void add_digest(mr_list *digests, const char *name, const char *value)
{
    if (value)
        mr_list_add(digests, mr_format("%s=%.32s", name, mr_sha256(mr_text(value))));
}

static void add_number_digest(mr_list *digests, const char *name, double value)
{
    add_digest(digests, name, value > 0 ? mr_format("%" PRId64, (int64_t)(value * 1000)) : NULL);
}

static void add_map_digests(mr_list *digests, const char *name, const char *const *map)
{
    MR_EACH (const char, entry, map)
        add_digest(digests, mr_format("%s %s", name, mr_map_name(entry)),
                   mr_map_get(map, mr_map_name(entry)));
}

const char *const *mr_lasting_options(const mr_provider *provider, const char *const *options)
{
    mr_list *lasting = mr_list_new();
    MR_EACH (const char, entry, options)
        if (mr_contains(provider->lasting_options, mr_map_name(entry)))
            mr_list_add(lasting, entry);
    return mr_items(lasting);
}

/* Those that a sandbox's record has too. */
static mr_list *recorded_digests(const mr_provider *provider, const moor_sandbox_options *options)
{
    mr_list *digests = mr_list_new();
    add_digest(digests, "provider", options->provider);
    add_map_digests(digests, "provider_options",
                    mr_lasting_options(provider, options->provider_options));
    add_digest(digests, "key", options->key);
    add_digest(digests, "tenant", options->tenant);
    add_digest(digests, "workspace", options->workspace);
    add_map_digests(digests, "env", options->env);
    add_map_digests(digests, "labels", options->labels);
    add_digest(digests, "on_expiry", mr_enum_name(&mr_expiry_type, (int)options->on_expiry));
    add_number_digest(digests, "ttl", options->ttl);
    add_number_digest(digests, "idle_pause", options->idle_pause);
    add_number_digest(digests, "memory", (double)options->memory);
    add_number_digest(digests, "max_processes", (double)options->max_processes);
    add_number_digest(digests, "cpus", options->cpus);
    return digests;
}

const char *const *mr_identity_digests(const moor_sandbox_options *options,
                                       const mr_workspace *workspace)
{
    /* They are hashed as for a key, which leaves out any secret that a shell put in them. */
    moor_sandbox_options bare = {.secrets = workspace->secrets};
    moor_sandbox_options setup = {.secrets = workspace->secrets, .setup = options->setup};
    mr_list *digests = recorded_digests(workspace->sandbox->box.provider, options);
    if (mr_length(options->setup))
        add_digest(digests, "setup", mr_key_id("", &setup, MR_NEW(moor_manifest)));
    if (options->manifest || options->manifest_file)
        add_digest(digests, "manifest", mr_key_id("", &bare, workspace->manifest));
    add_digest(digests, "toolchains", options->toolchains ? "true" : NULL);
    return mr_items(digests);
}

bool mr_identity_had_key(const mr_origin *origin, const char *key)
{
    mr_list *digests = mr_list_new();
    add_digest(digests, "key", key);
    return mr_contains(origin->options, digests->items[0]);
}

static const char *const *present_digests(const mr_sandbox *sandbox)
{
    const mr_sandbox_record *record = &sandbox->record;
    moor_sandbox_options present = {
        .provider = sandbox->box.provider->name,
        .provider_options = record->provider_options,
        .key = record->key,
        .tenant = record->tenant,
        .workspace = record->layout->workspace,
        .env = record->env,
        .labels = record->labels,
        .on_expiry = record->on_expiry ? record->on_expiry : MOOR_EXPIRY_DESTROY,
        .ttl = record->ttl,
        .idle_pause = record->idle_pause,
        .memory = record->memory,
        .max_processes = record->max_processes,
        .cpus = record->cpus,
    };
    return mr_items(recorded_digests(sandbox->box.provider, &present));
}

/*
 * An option may be as the sandbox was made, or as it now is: a program that creates one and then
 * changes its labels must be safe to run again.
 */
static int note_other_differences(const identity_check *check)
{
    const mr_sandbox *sandbox = check->sandbox;
    const char *const *present = present_digests(sandbox);
    const char *const *not_kept = MOOR_LIST("setup", "manifest", "toolchains", "env PATH");
    mr_list *names = mr_list_new();
    MR_EACH (const char, digest, mr_identity_digests(check->options, check->workspace))
        if (!mr_contains(check->origin.options, digest) && !mr_contains(present, digest) &&
            (check->origin.is_whole || !mr_contains(not_kept, mr_map_name(digest))))
            mr_list_add(names, mr_map_name(digest));
    mr_differences_note(sandbox->client, &mr_sandbox_kind, sandbox->id, mr_items(names));
    if (!names->count)
        return 0;
    return mr_report(&check->workspace->progress, "resume",
                     mr_format("Sandbox %s stays as it was made, which differs in: %s", sandbox->id,
                               mr_join(mr_items(names), ", ")));
}

static const char *contrast_folders(const char *folder, const char *other)
{
    if (mr_equal(folder, other))
        return NULL;
    if (!folder)
        return mr_format("was not copied from a folder, so it is no copy of %s", other);
    return other ? mr_format("is a copy of %s, not of %s", folder, other)
                 : mr_format("is a copy of %s", folder);
}

static const char *contrast_values(const char *name, const char *value, const char *other)
{
    if (!other || mr_equal(value, other))
        return NULL;
    return value ? mr_format("was made with the %s %s, not %s", name, value, other)
                 : mr_format("was not made with the %s %s", name, other);
}

/* Whether its key would have led to it from this `copy`, which may be NULL. */
static bool key_has_copy(const identity_check *check, const char *copy)
{
    const mr_sandbox_record *record = &check->sandbox->record;
    moor_sandbox_options options = {.key = record->key,
                                    .tenant = record->tenant,
                                    .image = record->image,
                                    .copy = copy,
                                    .setup = check->options->setup,
                                    .secrets = check->workspace->secrets};
    const char *provider = check->sandbox->box.provider->name;
    return mr_equal(record->key_id, mr_key_id(provider, &options, check->workspace->manifest));
}

/* A build machine checks out one project after another in the same place. */
static int compare_repository(const identity_check *check, const char **difference)
{
    mr_folder *folder;
    bool is_other;
    MR_TRY(mr_folder_open(check->sandbox->client, check->origin.folder, &folder));
    MR_TRY(mr_folder_lacks(folder, check->origin.commit, &is_other));
    if (is_other)
        *difference = mr_format("was copied from another repository than the one that is now in %s",
                                mr_name_escape(folder->path));
    return 0;
}

/* A release that kept no origins left the folder only in the hash of the sandbox's key. */
static int compare_folder(identity_check *check, const char **difference)
{
    mr_origin *origin = &check->origin;
    const char *folder = check->options->copy;
    if (!folder)
        return 0;
    bool is_known = origin->is_whole || origin->folder || key_has_copy(check, NULL);
    /* Another machine, which lacks the folder, may still take up the work. */
    const char *real = mr_real_path(folder);
    bool is_here = real;
    folder = is_here ? real : folder;
    if (is_known && (is_here || !key_has_copy(check, folder)))
        *difference = contrast_folders(origin->folder, folder);
    if (is_known && is_here && !*difference)
        MR_TRY(compare_repository(check, difference));
    if (is_known || !is_here || !key_has_copy(check, folder))
        return 0;
    origin->folder = folder;
    return mr_origin_set_folder(check->sandbox, folder, NULL);
}

static const char *mount_text(const moor_mount *mount)
{
    const char *text = mr_format("%s:%s%s", mount->host, mount->path, mount->writable ? ":rw" : "");
    return mr_utf8_repair(mr_text(text)).data;
}

static const char *contrast_mounts(const identity_check *check)
{
    mr_list *present = mr_list_new();
    MR_EACH (const moor_mount, mount, check->sandbox->record.mounts)
        mr_list_add(present, mount_text(mount));
    MR_EACH (const moor_mount, given, check->options->mounts) {
        const moor_mount *const one[] = {given, NULL}, *const * resolved;
        const char *wanted = mount_text(mr_mounts_resolve(one, &resolved) ? given : resolved[0]);
        if (!mr_contains(mr_items(present), wanted))
            return mr_format("was made without the mount %s (it has %s)", wanted,
                             present->count ? mr_join(mr_items(present), ", ") : "none");
    }
    return NULL;
}

static const char *contrast_networks(const identity_check *check)
{
    const moor_sandbox_options *options = check->options;
    moor_network wanted = options->network, made = check->origin.network;
    moor_network present = check->sandbox->record.layout->network;
    if (!wanted && mr_network_wants_list(options))
        wanted = MOOR_NETWORK_ALLOW_LIST;
    /* Where nobody chose `none`, it is only an allow-list that is still empty. */
    bool is_empty_list = present == MOOR_NETWORK_NONE && made != MOOR_NETWORK_NONE;
    if (!wanted || wanted == made || wanted == present ||
        (wanted == MOOR_NETWORK_ALLOW_LIST && is_empty_list))
        return NULL;
    return contrast_values("network", mr_enum_name(&mr_network_type, (int)(made ? made : present)),
                           mr_enum_name(&mr_network_type, (int)wanted));
}

/* The folder that was meant may be the same project, by another way. */
static const char *folder_remedy(const identity_check *check)
{
    const char *own = check->origin.folder, *given = mr_real_path(check->options->copy);
    if (!own || !given || mr_equal(own, given))
        return "";
    if (access(own, F_OK) < 0)
        return "if the project has moved, say so with `moorage apply --to`; otherwise ";
    return mr_paths_overlap(own, given)
               ? mr_format("go on with --copy %s, ", mr_name_escape(mr_shell_quote(own)))
               : "";
}

static int check_same_making(identity_check *check)
{
    const moor_sandbox_options *options = check->options;
    const mr_origin *origin = &check->origin;
    const char *difference = NULL;
    MR_TRY(compare_folder(check, &difference));
    if (!difference && origin->is_whole)
        difference = contrast_values("snapshot", origin->snapshot, options->from_snapshot);
    if (!difference)
        difference = contrast_values("image", check->sandbox->record.image, options->image);
    difference = difference ? difference : contrast_mounts(check);
    difference = difference ? difference : contrast_networks(check);
    if (!difference)
        return 0;
    const char *subject = options->existing ? options->existing : options->key;
    return mr_fail(MOOR_CONFLICT,
                   "\"%s\" names the sandbox %s, which %s; %suse another %s, or remove the old one "
                   "first (`moorage %s`)",
                   subject, check->sandbox->id, difference, folder_remedy(check),
                   options->existing ? "id" : "key",
                   options->existing && !mr_equal(subject, check->sandbox->id) ? "rm"
                                                                               : "sandbox rm");
}

static bool has_words(const char *const *list, const char *const *words)
{
    MR_EACH (const char, word, words)
        if (!mr_contains(list, word))
            return false;
    return true;
}

static bool same_words(const char *const *a, const char *const *b)
{
    return has_words(a, b) && has_words(b, a);
}

/* What was added to the list after it was given, as for an agent's model, stays. */
static int replace_given_hosts(mr_sandbox *sandbox, const void *arg)
{
    const identity_check *check = arg;
    mr_list *added = mr_list_new();
    MR_EACH (const char, host, sandbox->record.allow_hosts)
        if (!mr_contains(check->origin.allow_hosts, host))
            mr_list_add(added, host);
    /* A key's host may be on the list only by an entry that is now going. */
    MR_EACH (const char, host, check->origin.key_hosts)
        if (mr_allow_list_covers(sandbox->record.allow_hosts, host))
            mr_list_add(added, host);
    return mr_network_apply(sandbox, check->options->allow_hosts, mr_items(added));
}

static void set_given_hosts(mr_origin *origin, const void *hosts)
{
    origin->allow_hosts = hosts;
}

/* A default that is named becomes a choice, so that no agent adds its model's host to it. */
static int choose_network(mr_sandbox *sandbox, const void *unused)
{
    (void)unused;
    sandbox->record.network_chosen = true;
    return 0;
}

/* A list that is given replaces the last, which is easily forgotten on a second, shorter line. */
static int report_dropped(const identity_check *check, const char *flag, const char *const *old,
                          const char *const *given)
{
    mr_list *dropped = mr_list_new();
    MR_EACH (const char, word, old)
        if (!mr_contains(given, word))
            mr_list_add(dropped, mr_format("%s %s", flag, word));
    if (!dropped->count)
        return 0;
    return mr_report(&check->workspace->progress, "dropped",
                     mr_format("The new list replaces the old. To keep the rest, add: %s",
                               mr_join(mr_items(dropped), " ")));
}

static int update_network(const identity_check *check)
{
    const mr_sandbox *sandbox = check->sandbox;
    const char *const *hosts = check->options->allow_hosts;
    if (check->options->network && !sandbox->record.network_chosen)
        MR_TRY(mr_sandbox_amend(sandbox->client, sandbox->id, choose_network, NULL));
    bool is_current = same_words(hosts, check->origin.allow_hosts) &&
                      has_words(sandbox->record.allow_hosts, hosts);
    if (!mr_length(hosts) || is_current)
        return 0;
    MR_TRY(report_dropped(check, "--allow-host", check->origin.allow_hosts, hosts));
    if (!mr_length(sandbox->record.allow_hosts)) /* its agents know of no proxy */
        MR_TRY(mr_origin_renew_agents(sandbox));
    MR_TRY(mr_sandbox_amend(sandbox->client, sandbox->id, replace_given_hosts, check));
    return mr_origin_amend(sandbox, set_given_hosts, hosts);
}

static void set_includes(mr_origin *origin, const void *include)
{
    origin->include = include;
}

/* They are stored last, so that a host which dies half-way brings them again. */
static int update_includes(const identity_check *check)
{
    const char *const *include = check->options->include;
    if (!mr_length(include) || same_words(include, check->origin.include))
        return 0;
    if (!check->origin.folder)
        return mr_fail(MOOR_CONFLICT,
                       "include: sandbox %s has no record of a folder to bring the files from",
                       check->sandbox->id);
    MR_TRY(report_dropped(check, "--include", check->origin.include, include));
    MR_TRY(mr_toolchains_include(check->sandbox, check->origin.folder, include));
    MR_TRY(mr_includes_bring(check->sandbox, check->origin.folder, include,
                             &check->workspace->progress));
    return mr_origin_amend(check->sandbox, set_includes, include);
}

/* A fork's options are its source's, which may have changed since, so only the source counts. */
static int check_same_source(const identity_check *check, const mr_sandbox *source)
{
    if (mr_equal(check->origin.source, source->id))
        return 0;
    return mr_fail(MOOR_CONFLICT,
                   "\"%s\" names the sandbox %s, which is not a fork of %s; use another key, or "
                   "remove the old one first (`moorage sandbox rm`)",
                   check->options->key, check->sandbox->id, source->id);
}

int mr_identity_resume(const mr_sandbox *sandbox, const moor_sandbox_options *options,
                       const mr_workspace *workspace, const mr_sandbox *source)
{
    identity_check check = {sandbox, options, workspace};
    MR_TRY(mr_origin_load(sandbox, &check.origin));
    if (source)
        return check_same_source(&check, source);
    MR_TRY(mr_network_check(sandbox->box.provider, options));
    MR_TRY(check_same_making(&check));
    MR_TRY(update_network(&check));
    MR_TRY(mr_credentials_renew(sandbox, options));
    MR_TRY(update_includes(&check));
    return note_other_differences(&check);
}

int mr_identity_contrast(const mr_sandbox *sandbox, const mr_sandbox *other, const char **out)
{
    mr_origin origin, others;
    MR_TRY(mr_origin_load(sandbox, &origin));
    MR_TRY(mr_origin_load(other, &others));
    *out = origin.is_whole || origin.folder ? contrast_folders(origin.folder, others.folder) : NULL;
    if (!*out)
        *out = contrast_values("image", sandbox->record.image, other->record.image);
    MR_EACH (const char, name, MOOR_LIST("provider", "tenant", "setup", "manifest"))
        if (!*out && origin.is_whole &&
            !mr_equal(mr_map_get(origin.options, name), mr_map_get(others.options, name)))
            *out = mr_format("was made with another %s", name);
    return 0;
}
