/* What providers share whose service makes sandboxes for an API key, and pauses idle ones. */
#ifndef MR_PROVIDER_CLOUD_CLOUD_H
#define MR_PROVIDER_CLOUD_CLOUD_H

#include "provider/cloud/exec_once.h"
#include "provider/cloud/service.h"
#include "provider/remote/remote.h"

/* The names that a sandbox is labelled with at its service. */
#define MR_ID_LABEL "moorage-id"
#define MR_OWNER_LABEL "moorage-owner"

enum { MR_MEMO_COUNT = 256, MR_MEMO_TEXT = 256 };

/* What this host has learnt of a sandbox. All of it may be forgotten during any wait. */
typedef struct {
    char id[MR_MEMO_TEXT / 4];
    int64_t awake_until; /* it cannot be paused for idleness before this mr_wall_time() */
    int64_t idle_seconds;
    bool is_known;        /* its settings have been looked at */
    int64_t next_command; /* for a service that limits their rate, as mr_now() */

    /* For a service whose sandboxes are reached directly. */
    char token[MR_MEMO_TEXT], domain[MR_MEMO_TEXT];
} mr_memo;

/* How a listing is cut into pages. With none of the last three, it has only one. */
typedef struct {
    const char *items;     /* the member that has the array, unless the reply is the array */
    const char *parameter; /* that takes the cursor */
    const char *member;    /* where a reply has the next cursor: here, or else */
    const char *header;
    int size; /* or the cursor is an offset, and a page with this many items is not the last */
} mr_paging;

/* How a service is called. Its sites start with its URL, which ends at any space. */
typedef struct {
    const char *key_variable;
    const char *site_variables; /* those that name a site, for errors */
    const mr_exec_route *commands;
    mr_service service; /* but for the URL and the secret */

    struct {
        const char *(*owned_by)(const char *owner); /* a path that lists those of a store */
        const mr_paging *paging;
        const char *labels, *id; /* members of each */
    } sandboxes;
} mr_cloud_api;

typedef struct {
    mr_remote remote;
    mr_cloud_api api;
    mr_keyring *keys;
    mr_keyring *own_sites; /* those that this host's options or variables have named */
    mr_keyring *addresses; /* by sandbox, where its own is too long for a memo */
    mr_memo memos[MR_MEMO_COUNT];
    size_t memos_made;
} mr_cloud;

static inline mr_cloud *mr_cloud_of(const mr_provider *provider)
{
    return MR_OWNER(provider, mr_cloud, remote.provider);
}

/* For the current scope. It adds `list`, and the ways to run a command. */
mr_provider *mr_cloud_new(const mr_provider *methods, const mr_cloud_api *api);

/* For `locate`: keeps the option `api_key`, and fails if there is no key at all. */
int mr_cloud_take_key(mr_provider *provider, const char *site, const char *const *options);

/* MOOR_DENIED if there is no key, or if only a record names the box's site. */
int mr_cloud_service(const mr_box *box, mr_service *service);

/* As mr_service_call(), at that service. */
int mr_cloud_call(const mr_box *box, const mr_service_request *request, const mr_json **reply);

/* Gets each page of `path`, in a scope of its own, and visits its items. */
int mr_cloud_each(const mr_box *box, const char *path, const mr_paging *paging,
                  int (*visit)(const mr_json *item, void *arg), void *arg);

/* Deletes PATH/ID. One that is missing is no error. */
int mr_cloud_delete(const mr_box *box, const char *path, const char *id);

/* What a sandbox or a snapshot with this id is called at the service. */
const char *mr_cloud_name(const char *id);

/* MOOR_UNSUPPORTED for what no such service can do. */
int mr_cloud_check(const mr_box *box, const mr_box_order *order);

/* For the end of `create`, with the layout's reference set. */
int mr_cloud_finish(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout);

/* For `destroy`: gives a dead creator's request a moment to land, so that its sandbox is found. */
int mr_cloud_settle(const mr_box *box);

/* What a new sandbox must reach: `host` stands for the internet, which is the default. */
moor_network mr_cloud_network(const mr_box_order *order);

mr_memo *mr_memo_of(const mr_box *box);

/*
 * For a sandbox just found paused: whether somebody asked for that. The services do not say, so
 * this goes by whether it came too soon to be for idleness.
 */
bool mr_pause_was_asked(const mr_box *box);

/* The failure of a call that needs the sandbox. */
int mr_cloud_gone(const mr_box *box);

/*
 * For an attempt that failed as it would in a paused sandbox. It resumes that, unless the box is
 * passive, and fails with MOOR_UNAVAILABLE, so that the attempt is made again.
 */
int mr_cloud_wake(const mr_box *box, mr_attempt *attempt);

#endif
