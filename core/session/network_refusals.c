/* What the allow-list refused during a turn, for that turn's log. */
#include "interface/network.h"
#include "session/session.h"

enum { REFUSALS_IN_A_TURN = 20 };

typedef struct {
    const mr_mask *mask;
    mr_arena **scope;
    mr_list *kept;
} refusal_gathering;

/* The sandbox chose the name, and could have put a secret in it. */
static int gather_refusal(const moor_refusal *refusal, void *arg)
{
    const refusal_gathering *gathering = arg;
    if (gathering->kept->count == REFUSALS_IN_A_TURN)
        return 0;
    const char *host = mr_mask_text(gathering->mask, mr_text(refusal->host)).data;
    MR_EACH (const moor_refusal, known, mr_items(gathering->kept))
        if (mr_equal(known->host, host) && known->port == refusal->port)
            return 0;
    moor_refusal masked = *refusal;
    masked.host = host;
    masked.allow_host = mr_equal(host, refusal->host) ? refusal->allow_host : NULL;
    MR_WITHIN(gathering->scope);
    mr_list_add(gathering->kept, mr_copy(&mr_refusal_type, &masked));
    return 0;
}

const moor_refusal *const *mr_turn_refusals(const mr_session *session)
{
    const mr_agent_link *link = &session->link;
    const mr_filter_methods *filter = link->run ? link->sandbox->box.provider->filter : NULL;
    if (!filter || !filter->refusals)
        return NULL;
    refusal_gathering gathering = {link->mask, mr_scope_here(), mr_list_new()};
    /* A turn must end even if they cannot be read. */
    filter->refusals(&link->sandbox->box, session->state->run->turn_began, gather_refusal,
                     &gathering);
    return gathering.kept->count ? mr_items(gathering.kept) : NULL;
}
