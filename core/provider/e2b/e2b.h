/*
 * Sandboxes of E2B. Each has one timer, which ends in a kill or a pause. That stands for the time
 * to live if there is one, and otherwise for the idle period, which use renews.
 */
#ifndef MR_PROVIDER_E2B_E2B_H
#define MR_PROVIDER_E2B_E2B_H

#include "guest/script.h"
#include "interface/network.h"
#include "provider/cloud/cloud.h"

/* One of these is in a sandbox's metadata, with its timer's seconds. */
#define MR_E2B_TTL_LABEL "moorage-ttl"
#define MR_E2B_IDLE_LABEL "moorage-idle"

/* What E2B takes for "all traffic". An entry that allows wins over it. */
#define MR_E2B_EVERYWHERE "0.0.0.0/0"

/* How long it may take to start, pause or copy a sandbox. */
enum { MR_E2B_WORK_MS = 90000 };

/* It is stored as the API's URL and then these, with spaces between. */
typedef struct {
    const char *domain;
    const char *sandbox_url; /* a gateway to every sandbox's daemon, or NULL */
} mr_e2b_site;

mr_e2b_site mr_e2b_site_of(const mr_box *box);

/* "/sandboxes/ID" and then `rest`. */
const char *mr_e2b_path(const mr_box *box, const char *rest);

typedef struct {
    bool paused;
    bool has_ttl;
    int64_t seconds; /* that its timer starts from */
    int64_t end;     /* of its timer, if it runs */
    bool public_ports;
} mr_e2b_state;

/* It also brings the memo up to date. */
int mr_e2b_look(const mr_box *box, mr_e2b_state *state);

/* Resumes it if it is paused, and starts its idle period again. `reply` may be NULL. */
int mr_e2b_wake(const mr_box *box, const mr_json **reply);

/* As in mr_provider. */
int mr_e2b_status(const mr_box *box, mr_box_state *state);
int mr_e2b_pause(const mr_box *box);
int mr_e2b_resume(const mr_box *box);
int mr_e2b_extend(const mr_box *box, int64_t expires);
int mr_e2b_touch(const mr_box *box);
int mr_e2b_stay_awake(const mr_box *box, int64_t seconds);

/* envd.c */
extern const mr_exec_route mr_envd_commands;

/* For a brief script that is safe to repeat, in a sandbox that has just been woken. */
int mr_envd_run_as_root(const mr_box *box, const mr_script *script);

/* network.c */
extern const mr_port_methods mr_e2b_ports;
extern const mr_filter_methods mr_e2b_filter;

#endif
