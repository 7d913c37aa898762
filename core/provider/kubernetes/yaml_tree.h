/* Kubernetes' files, which are YAML or JSON, as JSON trees in the current scope. */
#ifndef MR_PROVIDER_KUBERNETES_YAML_TREE_H
#define MR_PROVIDER_KUBERNETES_YAML_TREE_H

#include "base/json.h"

/*
 * Reads one mapping, by the rules of YAML 1.1 as kubectl does; `*out` is NULL if there is none.
 * With its aliases written out, it is held to 16 MiB and to the limits of a JSON tree. Errors give
 * a line, and quote nothing, since the text may hold credentials.
 */
int mr_kube_parse(mr_bytes text, const mr_json **out);

/* The same for a file. MOOR_NOT_FOUND if there is none. */
int mr_kube_read(const char *path, const mr_json **out);

/* The text of a scalar that is not empty, or NULL: a name such as 123 needs no quotes. */
const char *mr_kube_text(const mr_json *object, const char *path);

/* `over` laid on `base`. Objects are merged, arrays are joined, and a null changes nothing. */
const mr_json *mr_kube_merge(const mr_json *base, const mr_json *over);

/* A copy of an object in which a member has another value, or for NULL is left out. */
const mr_json *mr_kube_with(const mr_json *object, const char *key, const mr_json *value);

#endif
