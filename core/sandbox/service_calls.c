/* The calls that only one hosted service has, which are made by name. */
#include "interface/service_calls.h"
#include "provider/providers.h"
#include "sandbox/lifecycle.h"

int mr_client_provider_calls(mr_client *client, const char *name,
                             moor_provider_call_info_callback each, void *payload)
{
    mr_provider *provider;
    MR_TRY(mr_find_provider(client, name, &provider));
    return provider->calls ? provider->calls->list(each, payload) : 0;
}

static int make_named_call(const mr_box *box, mr_named_call *call, const char *arguments,
                           moor_provider_reply *out)
{
    MR_TRY(mr_require_capability(box->provider, "calls"));
    MR_TRY(mr_json_parse(mr_text(arguments ? arguments : "{}"), &call->arguments));
    if (!mr_json_is(call->arguments, MR_JSON_OBJECT))
        return mr_fail(MOOR_INVALID, "arguments: must be an object");
    return box->provider->calls->call(box, call, &out->data);
}

int mr_sandbox_call_provider(const mr_sandbox *sandbox, const char *name,
                             const moor_call_provider_options *options, moor_provider_reply *out)
{
    mr_named_call call = {name, .on_event = options->on_event, .payload = options->payload};
    return make_named_call(&sandbox->box, &call, options->arguments, out);
}

int mr_client_call_provider(mr_client *client, const char *provider, const char *name,
                            const moor_account_call_options *options, moor_provider_reply *out)
{
    mr_box box = {0};
    MR_TRY(mr_find_provider(client, provider, &box.provider));
    if (box.provider->calls && box.provider->locate)
        MR_TRY(box.provider->locate(box.provider, options->provider_options, &box.site));
    return make_named_call(&box, &(mr_named_call){name}, options->arguments, out);
}

int mr_client_set_restart_hook(mr_client *client, const moor_restart_hook *hook)
{
    mr_provider *provider;
    MR_TRY(mr_find_provider(client, MR_SANDBOX_AGENT, &provider));
    mr_sandbox_agent_set_hook(provider, hook);
    return 0;
}
