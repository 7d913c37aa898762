/* A store's name for itself, which marks the sandboxes that are made for it. */
#ifndef MR_STORE_IDENTITY_H
#define MR_STORE_IDENTITY_H

#include "store/store.h"

/* A random id, made by the first host that asks. */
int mr_store_identity(mr_store *store, const char **id);

#endif
