/* An example of each kind of plug-in. */
#ifndef PLUGINS_H
#define PLUGINS_H

#include <moorage.h>

/*
 * For moor_client_register_provider(). Each sandbox is a folder under `root`, an absolute path that
 * must outlast the client. It isolates nothing.
 */
moor_provider folder_provider(const char *root);

/*
 * For moor_client_options.store_driver: a store in two tables of an SQLite database. Returns false
 * if the database cannot be used. Close the store after the client.
 */
bool table_store_open(const char *path, moor_store_driver *out);
void table_store_close(moor_store_driver *driver);

#endif
