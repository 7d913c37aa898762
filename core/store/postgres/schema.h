/* The store's tables, and the procedure that commits to them. */
#ifndef MR_STORE_POSTGRES_SCHEMA_H
#define MR_STORE_POSTGRES_SCHEMA_H

#include "store/postgres/link.h"

/* Connects, enters the schema and checks its version. With `create`, makes it if it is missing. */
int mr_pg_enter_schema(mr_pg_link *link, bool create);

#endif
