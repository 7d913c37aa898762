/* Sandboxes as folders, named by their ids, on a machine that outlasts them. */
#ifndef MR_PROVIDER_REMOTE_FOLDERS_H
#define MR_PROVIDER_REMOTE_FOLDERS_H

#include "provider/remote/remote.h"

/* For `locate`: checks the option that says where they are kept. */
int mr_folders_check(const char *folder);

/* These are the provider's methods. Its sites are stored structs, with that option as `folder`. */
int mr_folders_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout);
int mr_folders_destroy(const mr_box *box);
int mr_folders_status(const mr_box *box, mr_box_state *state);
int mr_folders_list(mr_provider *provider, const char *site, const char *owner,
                    mr_box_visitor visit, void *arg);

#endif
