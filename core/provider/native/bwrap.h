/* The arguments with which bwrap starts a keeper, on the host's system or an image. These block. */
#ifndef MR_PROVIDER_NATIVE_BWRAP_H
#define MR_PROVIDER_NATIVE_BWRAP_H

#include "provider/native/native.h"

#define MR_MOORAGE_INSIDE "/opt/moorage"
#define MR_AGENTS_INSIDE MR_MOORAGE_INSIDE "/agents"
#define MR_STATE_INSIDE "/var/lib/moorage"
#define MR_SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#define MR_ADD(list, ...) mr_list_extend(list, MOOR_LIST(__VA_ARGS__))

typedef struct {
    mr_keeper_plan *keeper;
    bool as_root;              /* the keeper starts as root, and becomes MR_SANDBOX_UID */
    bool shares_on_disk;       /* /dev/shm is a folder there */
    const char *const *hidden; /* folders of /usr that are covered */
} mr_bwrap;

/* Root hands a sandbox's folder to its user, if it has the power to; others stay themselves. */
bool mr_bwrap_hand_over(const char *folder);

/* Adds the launcher's arguments, and bwrap's for namespaces, the host's /usr, /proc and /dev. */
int mr_bwrap_begin(mr_bwrap *bwrap);

/* They last until the keeper has confined itself: see keeper/confine.c. */
void mr_bwrap_add_powers(const mr_bwrap *bwrap, const char *const *powers);

/* Makes the folder of the installed agents. It is mounted whole, since more may come. */
int mr_bwrap_agents(const mr_bwrap *bwrap, const char **folder);

/* How one of the spec's mounts is bound. */
int mr_bwrap_bind_option(const mr_bwrap *bwrap, const moor_mount *mount, const char **out);

/* Ends bwrap's arguments, and starts the keeper's. */
void mr_bwrap_add_keeper(const mr_bwrap *bwrap);

/* Ends those, with the paths inside that the sandbox writes to: `own`, and those that it shares. */
void mr_bwrap_add_watched(const mr_bwrap *bwrap, const char *const *own);

/* Whether a sandbox without an image has something else at that path, or below it. */
bool mr_bwrap_path_is_taken(const char *path);

#endif
