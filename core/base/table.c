#include "base/table.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

typedef struct table_entry {
    struct table_entry *next;
    void *value;
    uint64_t hash;
    char key[];
} table_entry;

struct mr_table {
    table_entry **buckets;
    size_t bucket_count; /* a power of two */
    size_t count;
    unsigned char hash_key[crypto_shorthash_KEYBYTES];
};

static uint64_t hash_of(const mr_table *table, const char *key)
{
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)key, strlen(key),
                     table->hash_key);
    return hash;
}

/* The link that points to the key's entry, or else an empty one. */
static table_entry **find_link(const mr_table *table, const char *key, uint64_t hash)
{
    table_entry **link = &table->buckets[hash & (table->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || strcmp((*link)->key, key) != 0))
        link = &(*link)->next;
    return link;
}

static void push_entry(mr_table *table, table_entry *entry)
{
    table_entry **bucket = &table->buckets[entry->hash & (table->bucket_count - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void rehash(mr_table *table, size_t bucket_count)
{
    table_entry **old = table->buckets;
    size_t old_count = table->bucket_count;
    table_entry **buckets = (table_entry **)calloc(bucket_count, sizeof(void *));
    if (!buckets)
        mr_out_of_memory();

    table->buckets = buckets;
    table->bucket_count = bucket_count;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            table_entry *entry = old[i];
            old[i] = entry->next;
            push_entry(table, entry);
        }
    }
    free((void *)old);
}

static void unlink_entry(table_entry **link)
{
    table_entry *entry = *link;
    *link = entry->next;
    free(entry);
}

static void free_table(void *resource)
{
    mr_table *table = resource;
    for (size_t i = 0; i < table->bucket_count; i++)
        while (table->buckets[i])
            unlink_entry(&table->buckets[i]);
    free((void *)table->buckets);
}

mr_table *mr_table_new(void)
{
    mr_table *table = MR_NEW(mr_table);
    mr_defer(free_table, table);
    randombytes_buf(table->hash_key, sizeof table->hash_key);
    rehash(table, 8);
    return table;
}

void *mr_table_get(const mr_table *table, const char *key)
{
    table_entry *entry = *find_link(table, key, hash_of(table, key));
    return entry ? entry->value : NULL;
}

void mr_table_set(mr_table *table, const char *key, void *value)
{
    uint64_t hash = hash_of(table, key);
    table_entry *entry = *find_link(table, key, hash);
    if (!entry) {
        if (table->count == table->bucket_count)
            rehash(table, table->bucket_count * 2);
        size_t size = strlen(key) + 1;
        entry = malloc(sizeof *entry + size);
        if (!entry)
            mr_out_of_memory();
        entry->hash = hash;
        memcpy(entry->key, key, size);
        push_entry(table, entry);
        table->count++;
    }
    entry->value = value;
}

void mr_table_remove(mr_table *table, const char *key)
{
    table_entry **link = find_link(table, key, hash_of(table, key));
    if (*link) {
        unlink_entry(link);
        table->count--;
    }
}
