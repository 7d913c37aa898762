/* An empty addon that links the core's libraries. lib/native.js says why it is loaded first. */
#include <node_api.h>

NAPI_MODULE_INIT()
{
    (void)env;
    return exports;
}
