#include "provider/tangle/make.h"

#include "io/retry.h"

enum { LISTING_PAGE = 100, MOST_LISTING_PAGES = 1000, MOST_ORDERS = 6, FIRST_ORDER_PAUSE_MS = 200 };
enum { CREATE_WORK_MS = 150000 };

const mr_tangle_kind mr_tangle_sandboxes = {MR_TANGLE_ACCOUNT, "sandboxes", "sandbox.id",
                                            CREATE_WORK_MS};
const mr_tangle_kind mr_tangle_snapshots = {MR_TANGLE_SANDBOX, "snapshots", "snapshotId",
                                            MR_TANGLE_SLOW_MS};

/* Only sandboxes come in pages. */
int mr_tangle_each(const mr_box *box, const mr_tangle_kind *kind,
                   int (*visit)(const mr_json *item, void *arg), void *arg)
{
    bool paged = kind == &mr_tangle_sandboxes;
    for (int page = 0; page < MOST_LISTING_PAGES; page++) {
        MR_SCOPE;
        const char *query = mr_format("?limit=%d&offset=%d", LISTING_PAGE, page * LISTING_PAGE);
        mr_service_request request = {.path = mr_format("/%s%s", kind->name, paged ? query : "")};
        const mr_json *list = NULL;
        MR_TRY(mr_tangle_call(box, kind->level, &request, &list));
        if (mr_json_is(list, MR_JSON_OBJECT))
            list = mr_json_get(list, kind->name);
        if (!mr_json_is(list, MR_JSON_ARRAY))
            return mr_fail(MOOR_UNAVAILABLE, "Tangle's reply has no list of %s", kind->name);
        int count = 0;
        MR_JSON_EACH (item, list) {
            MR_TRY(visit(item, arg));
            count++;
        }
        if (!paged || count != LISTING_PAGE)
            return 0;
    }
    return mr_fail(MOOR_LIMIT, "Tangle lists over %d sandboxes", MOST_LISTING_PAGES * LISTING_PAGE);
}

typedef struct {
    const mr_tangle_kind *kind;
    const char *mark;
    mr_list *ids;
    mr_arena **scope;
} mark_search;

static int note_if_marked(const mr_json *item, void *arg)
{
    const mark_search *search = arg;
    const char *id = mr_tangle_text(item, MOOR_LIST(search->kind->id, "id"));
    bool marked = mr_equal(mr_json_string(mr_json_get(item, "name")), search->mark);
    MR_JSON_EACH (tag, mr_json_get(item, "tags"))
        marked |= mr_equal(mr_json_string(tag), search->mark);
    MR_WITHIN(search->scope);
    if (marked && id)
        mr_list_add(search->ids, mr_strdup(id));
    return 0;
}

int mr_tangle_find(const mr_box *box, const mr_tangle_kind *kind, const char *mark, mr_list *ids)
{
    return mr_tangle_each(box, kind, note_if_marked,
                          &(mark_search){kind, mark, ids, mr_scope_here()});
}

int mr_tangle_delete(const mr_box *box, const mr_tangle_kind *kind, const char *id)
{
    MR_SCOPE;
    mr_service_request request = {"DELETE", mr_format("/%s/%s", kind->name, mr_url_escape(id))};
    int code = mr_tangle_call(box, kind->level, &request, NULL);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static int place_order(const mr_box *box, mr_tangle_order *order, bool *sent)
{
    mr_service_request request = {"POST", order->path, order->json,
                                  .work_ms = order->kind->work_ms};
    mr_http *http = NULL;
    mr_bytes body = {0};
    const mr_json *made = NULL;
    int code = mr_tangle_fetch(box, order->level, &request, &http, &body);
    *sent = mr_http_may_have_acted(http);
    MR_TRY(code ? code : mr_service_parse(http, body, &made));
    order->id = mr_tangle_text(made, MOOR_LIST(order->kind->id, "id"));
    return order->id ? 0 : mr_fail(MOOR_UNAVAILABLE, "%s: gave no id", mr_http_endpoint(http));
}

/* A request that seemed lost may only have been slow. */
static int keep_only_one(const mr_box *box, mr_tangle_order *order)
{
    mr_list *ids = mr_list_new();
    MR_TRY(mr_tangle_find(box, order->kind, order->mark, ids));
    MR_EACH (const char, id, mr_items(ids)) {
        order->id = order->id ? order->id : id;
        if (!mr_equal(id, order->id))
            MR_TRY(mr_tangle_delete(box, order->kind, id));
    }
    return 0;
}

int mr_tangle_make(const mr_box *box, mr_tangle_order *order)
{
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        bool sent = false;
        int code = place_order(box, order, &sent);
        if (!code)
            return tries == 1 ? 0 : keep_only_one(box, order);
        if (code != MOOR_UNAVAILABLE || !sent || tries == MOST_ORDERS)
            return code;
        MR_TRY(mr_retry_after(&retry, mr_backoff(tries, FIRST_ORDER_PAUSE_MS, MR_NEVER)));
        MR_TRY(keep_only_one(box, order));
        if (order->id)
            return 0;
    }
}
