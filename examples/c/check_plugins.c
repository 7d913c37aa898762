/* Runs Moorage's checks on the example provider and store. Usage: check-plugins FOLDER */
#include <stdio.h>

#include "plugins.h"

static int show(const moor_check *check, void *failures)
{
    printf("%-4s %s %s\n", check->ok ? "ok" : "FAIL", check->name, check->detail);
    *(int *)failures += !check->ok;
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] != '/') {
        fputs("usage: check-plugins FOLDER, an absolute path to work in\n", stderr);
        return 2;
    }
    moor_provider provider = folder_provider(argv[1]);
    moor_store_driver store;
    if (!table_store_open(":memory:", &store)) {
        fputs("cannot open the database\n", stderr);
        return 1;
    }

    moor_client *client;
    int failures = 0;
    moor_error *error = moor_client_open(
        MOOR_INIT(moor_client_options, .home = argv[1], .store_driver = &store), &client);
    if (!error)
        error = moor_client_check_store(client, show, &failures, NULL);
    if (!error)
        error = moor_client_register_provider(client, "folder", &provider, NULL);
    if (!error)
        error = moor_client_check_provider(client, "folder", show, &failures, NULL);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        failures++;
    }
    moor_error_free(error);
    moor_client_close(client);
    table_store_close(&store);
    return failures > 0;
}
