#include "sandbox/snapshot/collect.h"

#include "base/table.h"
#include "sandbox/snapshot/archive.h"

#define MARKER_ENDING ".taking"

enum { FAMILY_DIGITS = 4, ID_DIGITS = FAMILY_DIGITS + 16 };

typedef struct {
    const mr_storage *storage;
    const char *family;
    bool dry_run, found;
    mr_table *busy;    /* the ids of those that are being taken */
    mr_table *read;    /* the ids whose claims have been */
    mr_table *claimed; /* the names of pieces */
    bool is_unsure;    /* a claim could not be understood, so it may be on any piece */
    bool has_vanished; /* one went before it was read, and may have left an heir */
} piece_collection;

const char *mr_snapshot_new_id(const char *parent)
{
    return mr_format("%.*s%s", FAMILY_DIGITS, parent ? parent : mr_random_id(), mr_random_id());
}

/* The id that a file's name starts with, if `ending` is NULL or follows it. Or NULL. */
static const char *id_in_name(const char *name, const char *ending)
{
    bool is_ours = strspn(name, "0123456789abcdef") == ID_DIGITS &&
                   (!ending || mr_equal(name + ID_DIGITS, ending));
    return is_ours ? mr_memdup(name, ID_DIGITS) : NULL;
}

const char *mr_snapshot_family(const char *id)
{
    return id_in_name(id, "") ? mr_memdup(id, FAMILY_DIGITS) : NULL;
}

const char *mr_snapshot_marker(const char *id)
{
    return mr_format(MR_PIECES_FOLDER "%s" MARKER_ENDING, id);
}

static int discard_stored(piece_collection *collection, const char *name)
{
    collection->found = true;
    return collection->dry_run ? 0 : mr_storage_delete(collection->storage, name);
}

static int list_family_pieces(const piece_collection *collection, mr_list *names)
{
    return mr_storage_list(collection->storage,
                           mr_format(MR_PIECES_FOLDER "%s", collection->family), names);
}

/* A host that was wrongly taken for dead finds its marker gone, and fails. */
static int find_busy_snapshots(piece_collection *collection)
{
    MR_SCOPE;
    mr_list *names = mr_list_new();
    MR_TRY(list_family_pieces(collection, names));
    MR_EACH (const char, name, mr_items(names)) {
        const char *id = id_in_name(name, MARKER_ENDING);
        bool is_held;
        if (!id)
            continue;
        MR_TRY(mr_storage_is_held(collection->storage, mr_snapshot_marker(id), &is_held));
        if (is_held)
            mr_table_set(collection->busy, id, collection);
        else
            MR_TRY(discard_stored(collection, mr_snapshot_marker(id)));
    }
    return 0;
}

/* The marker goes only once the description is there, so they are asked for in that order. */
static int is_claim_live(const piece_collection *collection, const char *id, bool *out)
{
    MR_TRY(mr_storage_is_held(collection->storage, mr_snapshot_marker(id), out));
    return *out ? 0 : mr_storage_has(collection->storage, mr_format("%s.json", id), out);
}

static int read_claim(piece_collection *collection, const char *id, bool is_described)
{
    MR_SCOPE;
    bool is_live = is_described;
    mr_table_set(collection->read, id, collection);
    if (!is_live)
        MR_TRY(is_claim_live(collection, id, &is_live));
    if (!is_live) {
        collection->has_vanished = true;
        return discard_stored(collection, mr_format("%s.tar.gz", id));
    }
    mr_snapshot_index index = {0};
    mr_tar_reader *rest;
    int code = mr_snapshot_open_archive(collection->storage, id, NULL, &index, &rest);
    MR_EACH (const mr_piece, piece, code ? NULL : index.pieces)
        mr_table_set(collection->claimed, piece->name, collection);
    if (code == MOOR_NOT_FOUND)
        collection->has_vanished = true;
    else if (code == MOOR_STORE || code == MOOR_IO || code == MOOR_UNSUPPORTED)
        collection->is_unsure = true;
    else
        return code;
    return 0;
}

static mr_table *table_of_names(const mr_list *names)
{
    mr_table *table = mr_table_new();
    MR_EACH (char, name, mr_items(names))
        mr_table_set(table, name, name);
    return table;
}

static int read_claims(piece_collection *collection, mr_list *names)
{
    MR_TRY(mr_storage_list(collection->storage, collection->family, names));
    const mr_table *listed = table_of_names(names);
    collection->has_vanished = false;
    MR_EACH (const char, name, mr_items(names)) {
        const char *id = id_in_name(name, ".tar.gz");
        if (id && !mr_table_get(collection->read, id))
            MR_TRY(read_claim(collection, id, mr_table_get(listed, mr_format("%s.json", id))));
    }
    return 0;
}

/* A description outlasts its claim, as the sign of a deletion that is not finished. */
static int discard_bare_descriptions(piece_collection *collection, const mr_list *names)
{
    MR_EACH (const char, name, mr_items(names)) {
        MR_SCOPE;
        const char *id = id_in_name(name, ".json");
        bool has_claim = !id || mr_table_get(collection->read, id);
        if (!has_claim)
            MR_TRY(mr_storage_has(collection->storage, mr_format("%s.tar.gz", id), &has_claim));
        if (!has_claim)
            MR_TRY(discard_stored(collection, name));
    }
    return 0;
}

/*
 * The order is that in which a snapshot's files are written, backwards: a piece that is listed has
 * a marker or a claim that is listed later. A listing takes time, so one can miss both a claim that
 * goes and its heir that comes. The next then has the heir.
 */
int mr_snapshots_collect(const mr_storage *storage, const char *family, bool dry_run, bool *found)
{
    MR_SCOPE;
    piece_collection collection = {storage,        family,         dry_run,       false,
                                   mr_table_new(), mr_table_new(), mr_table_new()};
    mr_list *pieces = mr_list_new(), *names = mr_list_new();
    MR_TRY(list_family_pieces(&collection, pieces));
    MR_TRY(find_busy_snapshots(&collection));
    MR_TRY(read_claims(&collection, names));
    do {
        MR_SCOPE;
        MR_TRY(read_claims(&collection, mr_list_new()));
    } while (collection.has_vanished);

    MR_EACH (const char, name, collection.is_unsure ? NULL : mr_items(pieces)) {
        MR_SCOPE;
        const char *id = id_in_name(name, NULL);
        if (id && name[ID_DIGITS] == '-' && !mr_table_get(collection.claimed, name) &&
            !mr_table_get(collection.busy, id))
            MR_TRY(discard_stored(&collection, mr_format(MR_PIECES_FOLDER "%s", name)));
    }
    MR_TRY(discard_bare_descriptions(&collection, names));
    *found = collection.found;
    return 0;
}

static void add_untidy(mr_list *families, mr_table *added, const char *id)
{
    const char *family = mr_snapshot_family(id);
    if (!mr_table_get(added, family))
        mr_list_add(families, family);
    mr_table_set(added, family, added);
}

/* The signs are a marker, half of a pair, and pieces in a family that has no snapshot. */
int mr_snapshots_find_untidy(const mr_storage *storage, mr_list *families)
{
    mr_list *names = mr_list_new(), *pieces = mr_list_new();
    MR_TRY(mr_storage_list(storage, "", names));
    MR_TRY(mr_storage_list(storage, MR_PIECES_FOLDER, pieces));
    mr_table *listed = table_of_names(names), *living = mr_table_new(), *added = mr_table_new();
    MR_EACH (const char, name, mr_items(names)) {
        const char *id = id_in_name(name, ".json") ?: id_in_name(name, ".tar.gz");
        if (!id)
            continue;
        mr_table_set(living, mr_snapshot_family(id), living);
        if (!mr_table_get(listed, mr_format("%s.json", id)) ||
            !mr_table_get(listed, mr_format("%s.tar.gz", id)))
            add_untidy(families, added, id);
    }
    MR_EACH (const char, name, mr_items(pieces)) {
        const char *id = id_in_name(name, NULL);
        if (id &&
            (id_in_name(name, MARKER_ENDING) || !mr_table_get(living, mr_snapshot_family(id))))
            add_untidy(families, added, id);
    }
    return 0;
}
