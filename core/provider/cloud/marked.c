#include "provider/cloud/marked.h"

#include "io/retry.h"

enum { MOST_ORDERS = 6, FIRST_ORDER_PAUSE_MS = 200 };

typedef struct {
    const mr_marked *marked;
    mr_list *ids;
    mr_arena **scope;
} mark_search;

static const char *id_of_item(const mr_marked *marked, const mr_json *item)
{
    const char *id = mr_json_string(mr_json_at(item, marked->id));
    return id ? id : mr_json_string(mr_json_get(item, "id"));
}

/* What is found may be deleted, so the service's filter is not relied on. */
static int note_if_marked(const mr_json *item, void *arg)
{
    const mark_search *search = arg;
    const char *id = id_of_item(search->marked, item);
    const mr_json *marks = mr_json_at(item, search->marked->member);
    bool is_marked = mr_equal(mr_json_string(marks), search->marked->mark);
    MR_JSON_EACH (mark, marks)
        is_marked |= mr_equal(mr_json_string(mark), search->marked->mark);
    MR_WITHIN(search->scope);
    if (is_marked && id)
        mr_list_add(search->ids, mr_strdup(id));
    return 0;
}

int mr_marked_find(const mr_box *box, mr_marked marked, mr_list *ids)
{
    return mr_cloud_each(box, marked.listing, marked.paging, note_if_marked,
                         &(mark_search){&marked, ids, mr_scope_here()});
}

int mr_marked_delete(const mr_box *box, mr_marked marked, const char *spared)
{
    mr_list *ids = mr_list_new();
    MR_TRY(mr_marked_find(box, marked, ids));
    MR_EACH (const char, id, mr_items(ids))
        if (!mr_equal(id, spared))
            MR_TRY(mr_cloud_delete(box, marked.path, id));
    return 0;
}

int mr_marked_make(const mr_box *box, mr_marked marked, const mr_service_request *request,
                   const char **id)
{
    mr_service service;
    MR_TRY(mr_cloud_service(box, &service));
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        mr_http *http = NULL;
        const mr_json *reply = NULL;
        int code = mr_service_call(&service, request, &http, &reply);
        /* A request that seemed lost may only have been slow. */
        if ((*id = id_of_item(&marked, reply)))
            return tries == 1 ? 0 : mr_marked_delete(box, marked, *id);
        if (!code)
            code = mr_fail(MOOR_UNAVAILABLE, "%s: the reply has no id", mr_http_endpoint(http));
        if (code != MOOR_UNAVAILABLE || !mr_failed()->retryable || !mr_http_may_have_acted(http) ||
            tries == MOST_ORDERS)
            return code;

        mr_list *made = mr_list_new();
        MR_TRY(mr_retry_after(&retry, mr_backoff(tries, FIRST_ORDER_PAUSE_MS, MR_NEVER)));
        MR_TRY(mr_marked_find(box, marked, made));
        if ((*id = *made->items))
            return made->count == 1 ? 0 : mr_marked_delete(box, marked, *id);
    }
}
