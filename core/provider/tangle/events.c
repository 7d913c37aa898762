/* Calls that answer with events. Those of Tangle's agent carry on across a broken connection. */
#include "base/json_write.h"
#include "io/lines.h"
#include "io/retry.h"
#include "provider/tangle/outcome.h"
#include "provider/tangle/service_calls.h"

enum {
    LARGEST_EVENT = 64 << 20,
    MOST_FRUITLESS_REPLAYS = 8,
    FIRST_REPLAY_PAUSE_MS = 100,
    QUIET_RUN_MS = 1000, /* a stream that lasted this long was served, even if it had no event */
};

typedef struct {
    const mr_box *box;
    const mr_tangle_route *route;
    const mr_named_call *call;
    mr_tangle_outcome outcome;
    mr_buf *last_id;
    bool served;   /* the latest connection brought news, or lasted */
    bool finished; /* nothing more is wanted, or can be had */
} run_follower;

static bool is_last_event(const run_follower *self, const char *type)
{
    switch (self->route->answer) {
    case MR_TANGLE_DISPATCH:
        return self->outcome.session->size || self->outcome.ended;
    case MR_TANGLE_SESSION:
        return self->outcome.ended;
    case MR_TANGLE_RUN:
        return mr_equal(type, "done");
    default:
        return mr_equal(type, "exit");
    }
}

/* Data that is not JSON is passed on as a string. */
static int take_event(run_follower *self, const mr_sse_event *event)
{
    MR_SCOPE;
    const mr_json *data = NULL;
    if (mr_after(event->type, "history.replay."))
        return 0;
    if (mr_json_parse(event->data, &data))
        data = NULL;
    self->served |= *event->id && !mr_equal(event->id, self->last_id->data);
    mr_tangle_note(self->last_id, *event->id ? event->id : NULL);
    MR_TRY(mr_tangle_outcome_add(&self->outcome, event->type, data));
    self->finished = is_last_event(self, event->type);
    if (!self->call->on_event)
        return 0;
    moor_provider_event item = {.type = mr_utf8_repair(mr_text(event->type)).data,
                                .id = *event->id ? mr_utf8_repair(mr_text(event->id)).data : NULL,
                                .data = data ? mr_json_text(data)
                                             : mr_json_format("%s", event->data.data)};
    int code = self->call->on_event(&item, self->call->payload);
    self->finished |= code != 0;
    return code;
}

static int follow_connection(run_follower *self, const mr_service_request *request)
{
    MR_SCOPE;
    mr_http *http = NULL;
    self->served = false;
    MR_TRY(mr_tangle_fetch(self->box, self->route->level, request, &http, NULL));
    int64_t opened = mr_now();
    mr_lines *lines = mr_lines_new(mr_http_source(http), LARGEST_EVENT);
    while (!self->finished) {
        mr_sse_event event;
        int code = mr_lines_read_event(lines, &event);
        self->served |= mr_now() - opened > QUIET_RUN_MS;
        if (code || !event.data.data)
            return code;
        MR_TRY(take_event(self, &event));
    }
    return 0;
}

/* Where the events after the last one are, or NULL if that cannot be known. */
static const char *replay_path(const run_follower *self, const char *first_path)
{
    const mr_tangle_outcome *outcome = &self->outcome;
    const char *last = mr_url_escape(self->last_id->data);
    if (self->route->answer == MR_TANGLE_SESSION && !*last)
        return first_path;
    if (self->route->answer == MR_TANGLE_SESSION)
        return mr_format("%.*s&since=%s", (int)strcspn(first_path, "&"), first_path, last);
    if (self->route->answer == MR_TANGLE_EVENTS || !outcome->execution->size)
        return NULL;
    return mr_format("/agents/run/%s/events?%s%s%sformat=sse",
                     mr_url_escape(outcome->execution->data), *last ? "lastEventId=" : "", last,
                     *last ? "&" : "");
}

static int follow_to_end(run_follower *self, const mr_service_request *first)
{
    int code = follow_connection(self, first);
    mr_retry retry = mr_retry_begin();
    for (int fruitless = 0; !self->finished; fruitless = self->served ? 0 : fruitless + 1) {
        MR_SCOPE;
        if (code && code != MOOR_UNAVAILABLE)
            return code;
        if (self->outcome.ended)
            return 0;
        mr_service_request replay = {.path = replay_path(self, first->path), .repeatable = true};
        if (!replay.path)
            return code;
        if (fruitless == MOST_FRUITLESS_REPLAYS)
            return code ? code : mr_fail(MOOR_UNAVAILABLE, "Tangle keeps ending the stream early");
        int64_t pause = mr_backoff(fruitless + 1, FIRST_REPLAY_PAUSE_MS, MR_NEVER);
        if (!fruitless)
            retry = mr_retry_begin();
        MR_TRY(code && !self->served ? mr_retry_after(&retry, pause) : mr_sleep(pause));
        code = follow_connection(self, &replay);
    }
    return code;
}

static const char *dispatch_reply(const char *session, bool existed)
{
    return mr_json_format("{'sessionId':%s,'alreadyExisted':%j}", session,
                          existed ? "true" : "false");
}

/* A session that exists is not prompted again, so a dispatch with an id is safe to repeat. */
static int find_dispatched(const run_follower *self, const char **reply)
{
    const char *session = self->outcome.session->data;
    mr_service_request request = {.path = mr_format("/agents/sessions/%s", mr_url_escape(session)),
                                  .repeatable = true};
    int code = mr_tangle_call(self->box, MR_TANGLE_RUNTIME, &request, NULL);
    *reply = code ? NULL : dispatch_reply(session, true);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static int dispatch_run(run_follower *self, const mr_service_request *request, const char **reply)
{
    const mr_tangle_outcome *outcome = &self->outcome;
    if (outcome->session->size) {
        MR_TRY(find_dispatched(self, reply));
        if (*reply)
            return 0;
    }
    MR_TRY(follow_to_end(self, request));
    if (outcome->error->size || !self->finished || !outcome->session->size)
        return mr_fail(MOOR_UNAVAILABLE, "Tangle did not start the run: %s",
                       outcome->error->size ? outcome->error->data : "it named no session");
    *reply = dispatch_reply(outcome->session->data, false);
    return 0;
}

int mr_tangle_follow(const mr_box *box, const mr_tangle_route *route,
                     const mr_service_request *request, const mr_named_call *call,
                     const char **reply)
{
    run_follower self = {box, route, call, mr_tangle_outcome_new(), mr_buf_new()};
    mr_tangle_note(self.outcome.session, mr_tangle_text(call->arguments, MOOR_LIST("sessionId")));
    mr_tangle_note(self.outcome.execution,
                   mr_tangle_text(call->arguments, MOOR_LIST("executionId")));
    mr_tangle_note(self.last_id, mr_tangle_text(call->arguments, MOOR_LIST("lastEventId")));

    /* Silence costs a stream that can be replayed only a new connection. */
    mr_service_request first = *request;
    first.work_ms = route->answer == MR_TANGLE_EVENTS ? MR_NEVER : 0;
    if (route->answer == MR_TANGLE_DISPATCH)
        return dispatch_run(&self, &first, reply);
    MR_TRY(follow_to_end(&self, &first));
    *reply = route->answer == MR_TANGLE_EVENTS ? "{}" : mr_tangle_outcome_json(&self.outcome);
    return 0;
}
