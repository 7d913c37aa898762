/*
 * Structs that are described by a table can be copied, checked, and turned into JSON and back.
 * The tables of the public ones are generated; those of stored records are written with MR_FIELD.
 */
#ifndef MR_BASE_TYPE_H
#define MR_BASE_TYPE_H

#include "base/json_write.h"

/* bindings/README.md gives the C and JSON form of each. */
typedef enum {
    MR_BOOL,
    MR_INT,
    MR_FLOAT,
    MR_SECONDS,
    MR_TIME,
    MR_STRING,
    MR_TEXT,
    MR_BYTES,
    MR_JSON,
    MR_MAP,
    MR_ENUM,
    MR_STRUCT,
    MR_CALLBACK,
    MR_POINTER,
} mr_kind;

enum { MR_LIST = 1, MR_REQUIRED = 2, MR_OPTIONAL = 4 };

typedef struct {
    const char *name;
    mr_kind kind;
    unsigned flags;
    size_t offset;
    const struct mr_type *type; /* of an enum or struct */
} mr_field;

typedef struct mr_type {
    const char *name;
    size_t size;
    bool sized;               /* it begins with struct_size */
    const mr_field *fields;   /* of a struct, until one without a name */
    const char *const *names; /* of an enum's values, from 1 */
} mr_type;

#define MR_FIELD(owner, member, kind, flags, type)                                                 \
    {                                                                                              \
#member, kind, flags, offsetof(owner, member), type                                        \
    }

#define MR_RECORD_TYPE(owner, fields)                                                              \
    {                                                                                              \
#owner, sizeof(owner), false, fields, NULL                                                 \
    }

typedef void (*mr_function)(void);

/* The member of `value` that `field` describes, and the size that follows counted bytes. */
#define MR_MEMBER(type, value, field) (*(type *)(void *)((char *)(value) + (field)->offset))
#define MR_MEMBER_SIZE(value, field)                                                               \
    (*(size_t *)(void *)((char *)(value) + (field)->offset + sizeof(char *)))

/* NULL if the struct has none. */
const mr_field *mr_field_named(const mr_type *type, const char *name);

/* Whether the member is zero or NULL. */
bool mr_field_is_unset(const mr_field *field, const void *value);

/* NULL for a number that is not one of its values. */
const char *mr_enum_name(const mr_type *type, int value);

/* 0 for a name that is not one of its values. */
int mr_enum_value(const mr_type *type, const char *name);

/*
 * A deep copy in the current scope, as a result should be: sizes set, and no NULL for a list,
 * text or bytes, nor for a string or struct that is not optional.
 */
void *mr_copy(const mr_type *type, const void *value);
void mr_copy_into(const mr_type *type, void *copy, const void *value);

/*
 * Checks, in place, a struct of full size whose contents come from the host. The structs that it
 * points to are replaced by full-sized copies; strings and bytes stay borrowed.
 */
int mr_import(const mr_type *type, void *value);

/* Copies a host's struct, which may be older or newer than ours, over `size` zeroed bytes. */
int mr_import_sized(void *copy, size_t size, const void *given);

/* Bytes are appended to `side`, which may be NULL if the type has none. */
void mr_encode(mr_buf *out, const mr_type *type, const void *value, mr_buf *side);
char *mr_encode_text(const mr_type *type, const void *value);

/* Fills in a zeroed struct, which then points into `json` and `side`, and checks it. */
int mr_decode(const mr_type *type, const mr_json *json, mr_bytes side, void *value);

/* The same without bytes, from a tree or from text, passing over members that it does not know. */
int mr_decode_known(const mr_type *type, const mr_json *json, void *value);
int mr_decode_text(const mr_type *type, const char *text, void *value);

#endif
