/* A sandbox's container, which is found by its name. */
#include "base/json_write.h"
#include "provider/docker/docker.h"
#include "provider/remote/resident.h"

enum { MOST_CHANGES_OF_STATE = 5, CHANGE_OF_STATE_MS = 200, REMOVAL_MS = 1000, CREATION_MS = 1500 };

const char *mr_docker_name(const mr_box *box)
{
    return mr_format(MR_DOCKER_NAME_PREFIX "%s", mr_url_escape(box->id));
}

const char *mr_docker_path(const mr_box *box, const char *endpoint)
{
    return mr_format("/containers/%s%s", mr_docker_name(box), endpoint);
}

int mr_docker_inspect(const mr_box *box, const mr_json **out)
{
    return mr_docker_call(box->site, "GET", mr_docker_path(box, "/json"), NULL, out);
}

int mr_docker_put(const mr_box *box, const char *folder, const mr_tar_entry *entries, size_t count)
{
    MR_SCOPE;
    mr_buf *archive = mr_buf_new();
    mr_tar_writer *writer;
    MR_TRY(mr_tar_writer_new(mr_buf_sink(archive), false, &writer));
    for (size_t i = 0; i < count; i++)
        MR_TRY(mr_tar_add(writer, &entries[i], mr_bytes_source(mr_text(""))));
    MR_TRY(mr_tar_end(writer));

    const char *path = mr_docker_path(box, mr_format("/archive?path=%s", folder));
    mr_http_request *request;
    MR_TRY(mr_docker_request(box->site, "PUT", path, NULL, &request));
    request->headers = MOOR_LIST("Content-Type: application/x-tar");
    request->body = mr_buf_bytes(archive);
    return mr_docker_fetch(box->site, request, NULL);
}

int mr_docker_open_offline(const mr_box *box, const char *path, mr_source *out)
{
    mr_http_request *request;
    mr_http *http;
    mr_tar_reader *reader;
    mr_tar_entry entry = {0};
    const char *endpoint = mr_docker_path(box, mr_format("/archive?path=%s", mr_url_escape(path)));
    MR_TRY(mr_docker_request(box->site, "GET", endpoint, NULL, &request));
    MR_TRY(mr_http_open(request, &http));
    MR_TRY(mr_tar_reader_new(mr_http_source(http), &reader));
    MR_TRY(mr_tar_next(reader, &entry));
    if (!entry.name || !S_ISREG(entry.mode))
        return mr_fail(MOOR_NOT_FOUND, "the sandbox left no file %s", path);
    *out = mr_tar_content(reader);
    return 0;
}

static moor_sandbox_status status_of_container(const mr_json *container)
{
    const char *status = mr_json_string(mr_json_at(container, "State.Status"));
    if (mr_equal(status, "running"))
        return MOOR_SANDBOX_STATUS_RUNNING;
    if (mr_equal(status, "paused"))
        return MOOR_SANDBOX_STATUS_PAUSED;
    return mr_contains(MOOR_LIST("removing", "dead"), status) ? MOOR_SANDBOX_STATUS_GONE
                                                              : MOOR_SANDBOX_STATUS_STOPPED;
}

/* Hosts on two machines may share a store, and each has its own engine at the same address. */
static int describe_missing(const mr_box *box, mr_box_state *state)
{
    const char *maker = box->layout ? box->layout->reference : NULL, *engine = NULL;
    if (maker)
        MR_TRY(mr_docker_identify(box->site, &engine));
    state->status = MOOR_SANDBOX_STATUS_GONE;
    state->elsewhere = !mr_equal(maker, engine);
    return 0;
}

int mr_docker_status(const mr_box *box, mr_box_state *state)
{
    MR_SCOPE;
    const mr_json *container = NULL;
    int code = mr_docker_inspect(box, &container);
    if (code)
        return code == MOOR_NOT_FOUND ? describe_missing(box, state) : code;
    state->status = status_of_container(container);
    const mr_json *labels = mr_json_at(container, "Config.Labels");
    if (state->status == MOOR_SANDBOX_STATUS_GONE ||
        !mr_equal(mr_json_string(mr_json_get(labels, MR_DOCKER_TTL_LABEL)), "true"))
        return 0;
    MR_TRY(mr_docker_read_expiry(box, &state->expires));
    if (state->expires <= mr_wall_time())
        state->status = MOOR_SANDBOX_STATUS_GONE;
    return 0;
}

static int look_at_living(const mr_box *box, mr_box_state *state)
{
    *state = (mr_box_state){0};
    MR_TRY(mr_docker_status(box, state));
    if (state->status != MOOR_SANDBOX_STATUS_GONE)
        return 0;
    if (state->expires)
        return mr_fail(MOOR_NOT_FOUND, "the sandbox expired: its time to live ran out");
    return mr_fail(MOOR_NOT_FOUND, "the sandbox is gone: %s has no container %s", box->site,
                   mr_docker_name(box));
}

/*
 * Other hosts may be changing it too, and engines differ in how they say so. So after a refusal
 * it is looked at again, and the refusal counts only if it keeps coming.
 */
static int bring_to(const mr_box *box, moor_sandbox_status wanted)
{
    for (int changes = 1;; changes++) {
        MR_SCOPE;
        mr_box_state state;
        MR_TRY(look_at_living(box, &state));
        if (state.status == wanted)
            return 0;
        bool stopped = state.status == MOOR_SANDBOX_STATUS_STOPPED;
        if (box->passive && !stopped)
            return mr_fail(MOOR_UNAVAILABLE, "the sandbox is paused");
        /* A container stops on its way to being removed, and a watcher must not undo that. */
        if (box->passive && changes == 1) {
            MR_TRY(mr_sleep(REMOVAL_MS));
            continue;
        }
        bool pausing = wanted == MOOR_SANDBOX_STATUS_PAUSED;
        const char *endpoint = stopped ? "/start" : pausing ? "/pause" : "/unpause";
        int code = mr_docker_call(box->site, "POST", mr_docker_path(box, endpoint), NULL, NULL);
        if (!code && !(stopped && pausing))
            return 0;
        if (changes == MOST_CHANGES_OF_STATE)
            return code ? code : mr_fail(MOOR_UNAVAILABLE, "the container stops as it starts");
        MR_TRY(mr_sleep(CHANGE_OF_STATE_MS));
    }
}

int mr_docker_pause(const mr_box *box)
{
    return bring_to(box, MOOR_SANDBOX_STATUS_PAUSED);
}

int mr_docker_resume(const mr_box *box)
{
    return bring_to(box, MOOR_SANDBOX_STATUS_RUNNING);
}

int mr_docker_extend(const mr_box *box, int64_t expires)
{
    MR_SCOPE;
    mr_box_state state;
    MR_TRY(look_at_living(box, &state));
    return expires > state.expires ? mr_docker_add_expiry(box, expires) : 0;
}

/*
 * The engine may still be creating it for a host that has died. It is given a moment, and is not
 * told to remove what it cannot show: Podman would delete half, and then fail every listing.
 */
static int await_container(const mr_box *box)
{
    MR_SCOPE;
    int code = mr_docker_inspect(box, NULL);
    if (code != MOOR_NOT_FOUND || box->layout)
        return code;
    MR_TRY(mr_sleep(CREATION_MS));
    return mr_docker_inspect(box, NULL);
}

static int check_destroyed(const mr_box *box)
{
    mr_box_state state = {0};
    MR_TRY(describe_missing(box, &state));
    if (!state.elsewhere)
        return 0;
    return mr_fail(
        MOOR_UNAVAILABLE,
        "another engine than this machine's %s made the sandbox: destroy it there, or forget it",
        box->site);
}

/* A conflict means that someone else is removing it. */
int mr_docker_destroy(const mr_box *box)
{
    mr_resident_close(box);
    if (await_container(box) == MOOR_NOT_FOUND)
        return check_destroyed(box);
    for (int64_t due = mr_now() + MR_HTTP_IDLE_MS;;) {
        MR_SCOPE;
        int code = mr_docker_call(box->site, "DELETE", mr_docker_path(box, "?force=true&v=true"),
                                  NULL, NULL);
        if (code != MOOR_CONFLICT || mr_now() > due)
            return code == MOOR_NOT_FOUND ? 0 : code;
        MR_TRY(mr_sleep(CHANGE_OF_STATE_MS));
    }
}

/* The name counts too, since any container that is made from a snapshot inherits its labels. */
int mr_docker_list(mr_provider *provider, const char *site, const char *owner, mr_box_visitor visit,
                   void *arg)
{
    MR_SCOPE;
    const char *filters =
        mr_json_format("{'label':[%s]}", mr_format(MR_DOCKER_OWNER_LABEL "=%s", owner));
    const char *path = mr_format("/containers/json?all=true&filters=%s", mr_url_escape(filters));
    const mr_json *containers = NULL;
    MR_TRY(mr_docker_call(site, "GET", path, NULL, &containers));
    MR_JSON_EACH (container, containers) {
        const char *name = mr_json_string(mr_json_first(mr_json_get(container, "Names")));
        const char *id = name ? mr_after(name, "/" MR_DOCKER_NAME_PREFIX) : NULL;
        const mr_json *labels = mr_json_get(container, "Labels");
        if (!id || !mr_equal(id, mr_json_string(mr_json_get(labels, MR_DOCKER_ID_LABEL))))
            continue;
        mr_box box = {provider, id, &(moor_sandbox_layout){0}, .site = site};
        MR_TRY(visit(&box, arg));
    }
    return 0;
}
