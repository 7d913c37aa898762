/* Ports, which Runtime Cloud calls previews, and allow-lists. */
#include "base/json_write.h"
#include "provider/runtime_cloud/api.h"

static int read_preview(const mr_json *preview, moor_port *port)
{
    port->port = mr_json_int(mr_json_get(preview, "port"));
    port->url = mr_json_string(mr_json_get(preview, "url"));
    port->is_public = mr_equal(mr_json_string(mr_json_get(preview, "visibility")), "public");
    return port->url ? 0 : mr_fail(MOOR_UNAVAILABLE, "Runtime Cloud gave a port no URL");
}

static int runtime_expose(const mr_box *box, int port, bool is_public, moor_port *out)
{
    const char *body = mr_json_format("{'port':%d,'visibility':%s}", (int64_t)port,
                                      is_public ? "public" : "private");
    mr_service_request request = mr_runtime_change(mr_runtime_path(box, "/previews"), body);
    const mr_json *preview = NULL;
    MR_TRY(mr_cloud_call(box, &request, &preview));
    const char *token = mr_json_string(mr_json_get(preview, "token"));
    mr_list *headers = mr_list_new();
    if (token)
        mr_list_add(headers, mr_format("x-runtime-preview-token=%s", token));
    out->headers = mr_items(headers);
    return read_preview(preview, out);
}

typedef struct {
    const mr_box *box;
    moor_port_callback each; /* is shown them all; or if it is NULL, `unwanted` is closed */
    void *payload;
    int unwanted;
} preview_search;

static int visit_preview(const mr_json *preview, void *arg)
{
    const preview_search *search = arg;
    moor_port port = {0};
    MR_TRY(read_preview(preview, &port));
    if (search->each)
        return search->each(&port, search->payload);
    const char *id = mr_json_string(mr_json_get(preview, "id"));
    return id && port.port == search->unwanted ? mr_cloud_delete(search->box, "/v2/previews", id)
                                               : 0;
}

static int search_previews(preview_search *search)
{
    const char *sandbox = mr_url_escape(search->box->layout->reference);
    return mr_cloud_each(search->box, mr_format("/v2/previews?sandboxId=%s", sandbox),
                         &mr_runtime_paging, visit_preview, search);
}

static int runtime_list_ports(const mr_box *box, moor_port_callback each, void *payload)
{
    return search_previews(&(preview_search){box, each, payload});
}

static int runtime_unexpose(const mr_box *box, int port)
{
    return search_previews(&(preview_search){box, .unwanted = port});
}

const mr_port_methods mr_runtime_ports = {runtime_expose, runtime_list_ports, runtime_unexpose};

int mr_runtime_set_rules(const mr_box *box, const char *json)
{
    return mr_cloud_call(box, &(mr_service_request){"PUT", mr_runtime_path(box, "/network"), json},
                         NULL);
}

static int runtime_allow(const mr_box *box, const char *const *hosts)
{
    return mr_runtime_set_rules(box,
                                mr_json_format("{'allowOutbound':%j}", mr_json_strings(hosts)));
}

const mr_filter_methods mr_runtime_filter = {runtime_allow, .narrows = true};
