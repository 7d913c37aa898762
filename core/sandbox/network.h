/* Allow-lists, keys that stay outside a sandbox, and exposed ports. */
#ifndef MR_SANDBOX_NETWORK_H
#define MR_SANDBOX_NETWORK_H

#include "interface/network.h"
#include "sandbox/sandbox.h"

bool mr_network_wants_list(const moor_sandbox_options *options);

/* Checks `network`, `allow_hosts` and `keys`, before anything is created. */
int mr_network_check(const mr_provider *provider, const moor_sandbox_options *options);

/* Applies them to a new sandbox and its record, which the caller saves. */
int mr_network_set_up(mr_sandbox *sandbox, const moor_sandbox_options *options);

/* Takes the `secrets` and `keys` with which a sandbox was found again by its key. */
int mr_credentials_renew(const mr_sandbox *sandbox, const moor_sandbox_options *options);

/* Whether an entry lets a host through. One without a port is reached by HTTPS. */
bool mr_allow_list_covers(const char *const *list, const char *host);

/* Adds hosts to the stored list. MOOR_INVALID if that list was chosen, and lacks one. */
int mr_network_require(const mr_sandbox *sandbox, const char *const *hosts);

/* Adds what must be listed to reach a base URL, or a host by HTTPS. */
int mr_url_hosts(const char *url, mr_list *hosts);

/* Has the provider keep a key, and adds to `env` what stands for it. `owner` tells keys apart. */
int mr_key_hold(const mr_sandbox *sandbox, const moor_outside_key *key, const char *owner,
                mr_list *env);

/* Whether `env` has what stands for this key, whatever its value was. */
bool mr_key_was_held(const moor_outside_key *key, const char *owner, const char *const *env);

/* The key that a variable's value, which may be NULL, stands for. It is zeroed if there is none. */
int mr_key_recall(const mr_sandbox *sandbox, const char *placeholder, mr_bound_key *out);

/* Holds for a fork the keys that its source's variables stand for. */
int mr_api_keys_inherit(const mr_sandbox *fork, const mr_sandbox *source);

/* Whether a URL is one that stands for a key's host. */
bool mr_is_key_url(const char *url);

int mr_api_keys_check(const moor_outside_key *const *keys);

/* Holds a sandbox's own keys, and puts their hosts and variables in its record. */
int mr_api_keys_hold(mr_sandbox *sandbox, const moor_outside_key *const *keys);

/*
 * Makes `hosts` and `more` its list, and puts that in its record, which the caller must then save.
 * If another host has changed the record, this may do nothing, and that save will fail.
 */
int mr_network_apply(mr_sandbox *sandbox, const char *const *hosts, const char *const *more);

/* Waits for the host that is replacing its list, or else does so in its place. Load it again. */
int mr_network_finish(const mr_sandbox *sandbox);

#endif
