/* guest/sh/cloud has the sandbox's half, and its folder.sh lists the files of a call. */
#include "provider/cloud/exec_once.h"

#include <stdlib.h>

#include "base/base64.h"
#include "guest/script.h"
#include "io/retry.h"

enum {
    VARIABLE_SIZE = 120000,  /* Linux allows 128 KiB for one */
    VARIABLES_SIZE = 960000, /* and, by default, 2 MiB for all */
    FRAMING_ROOM = 256,      /* for the variables' names, or the end of a reply */
    LARGEST_RESULT = 64 << 20,
    LARGEST_LEFT_RESULT = 16 << 10, /* a larger one is worth a request to delete it */
    FEWEST_ATTEMPTS = 4,
    PATIENCE_MS = 8000,
    FIRST_ATTEMPT_PAUSE_MS = 40,
    LONGEST_ATTEMPT_PAUSE_MS = 1000,
    CLAIM_TRUSTED_MS = 240000, /* files are swept after five minutes */
};

typedef struct {
    const mr_exec_route *route;
    const mr_box *box;
    const char *id;
    int64_t began;
} once_call;

static size_t piece_size(const mr_exec_route *route)
{
    if (route->has_stdin)
        return route->input_limit;
    return (MR_MIN(route->input_limit, (size_t)VARIABLES_SIZE) - FRAMING_ROOM) / 4 * 3;
}

/* `base64` makes a line of 77 bytes from every 57. */
static size_t page_size(const mr_exec_route *route)
{
    size_t room = route->output_limit - FRAMING_ROOM;
    return route->exact_output ? room : room / 77 * 57;
}

static const char *input_way_of(const once_call *call)
{
    return call->route->has_stdin ? "stdin" : "variables";
}

static const char *encoding_of(const once_call *call)
{
    return call->route->exact_output ? "raw" : "base64";
}

static mr_attempt plan_attempt(const once_call *call, const char *script, const char *const *args,
                               mr_bytes piece)
{
    const mr_exec_route *route = call->route;
    mr_list *argv = mr_list_new(), *env = mr_list_new();
    mr_list_extend(argv, MOOR_LIST("sh", "-c", script, "sh", call->id));
    mr_list_extend(argv, args);
    if (!route->has_stdin) {
        piece = mr_text(mr_base64(piece));
        for (size_t at = 0; at < piece.size; at += VARIABLE_SIZE)
            mr_list_add(env, mr_format("MOORAGE_INPUT_%zu=%.*s", env->count, VARIABLE_SIZE,
                                       piece.data + at));
        piece = (mr_bytes){"", 0};
    }
    return (mr_attempt){.argv = mr_items(argv), .env = mr_items(env), .input = piece};
}

static int make_attempt(const once_call *call, mr_attempt *attempt, mr_buf *output)
{
    MR_SCOPE;
    MR_TRY(call->route->exec(call->box, attempt));
    const moor_exec_result *result = &attempt->result;
    if (result->exit_code || !result->out_size || result->out[result->out_size - 1] != '.') {
        mr_bytes said = mr_utf8_repair((mr_bytes){result->err, result->err_size});
        attempt->hopeless = result->exit_code == 1 || result->exit_code == 127;
        if (!mr_script_failure(said))
            mr_fail(MOOR_UNAVAILABLE, "%s", said.size ? mr_trim(said) : "it was cut short");
        return mr_explain("provider %s could not finish a command", call->box->provider->name);
    }
    mr_bytes page = {result->out, result->out_size - 1};
    if (!call->route->exact_output && mr_base64_decode(page, &page))
        return mr_fail(MOOR_UNAVAILABLE, "provider %s garbled a command's output",
                       call->box->provider->name);
    mr_buf_add(output, page.data, page.size);
    return 0;
}

static int run_script(const once_call *call, const char *script, const char *const *args,
                      mr_bytes piece, mr_buf *output)
{
    MR_SCOPE;
    const mr_attempt planned = plan_attempt(call, script, args, piece);
    int64_t since = mr_now();
    mr_retry retry = mr_retry_begin();
    for (int attempts = 1;; attempts++) {
        mr_attempt attempt = planned;
        int code = make_attempt(call, &attempt, output);
        if (code != MOOR_UNAVAILABLE || attempt.hopeless || !mr_failed()->retryable ||
            mr_now() > call->began + CLAIM_TRUSTED_MS ||
            (attempts >= FEWEST_ATTEMPTS && mr_now() > since + PATIENCE_MS))
            return code;
        if (attempt.was_waited_for)
            retry = mr_retry_begin();
        MR_TRY(mr_retry_after(
            &retry, mr_backoff(attempts, FIRST_ATTEMPT_PAUSE_MS, LONGEST_ATTEMPT_PAUSE_MS)));
    }
}

static const char *decimal(size_t number)
{
    return mr_format("%zu", number);
}

/* The last piece of input goes with the command, and the first page of output comes back. */
static int start_call(const once_call *call, const char *const *argv, mr_bytes input,
                      mr_buf *output)
{
    size_t at = 0, most = piece_size(call->route);
    for (; input.size - at > most; at += most)
        MR_TRY(run_script(call, mr_sh_cloud_store,
                          MOOR_LIST(input_way_of(call), decimal(at), decimal(at + most)),
                          (mr_bytes){input.data + at, most}, output));
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST(input_way_of(call), decimal(at), decimal(input.size),
                                   decimal(page_size(call->route)), encoding_of(call),
                                   mr_sh_cloud_worker));
    mr_list_extend(args, argv);
    mr_bytes last = {input.size ? input.data + at : "", input.size - at};
    return run_script(call, mr_sh_cloud_start, mr_items(args), last, output);
}

static int fetch_other_pages(const once_call *call, mr_buf *output)
{
    size_t page = page_size(call->route);
    for (size_t whole = page; output->size == whole; whole += page) {
        if (whole > LARGEST_RESULT)
            return mr_fail(MOOR_LIMIT, "a command printed more than %d MiB", LARGEST_RESULT >> 20);
        MR_TRY(run_script(call, mr_sh_cloud_page,
                          MOOR_LIST(decimal(whole), decimal(page), encoding_of(call)), mr_text(""),
                          output));
    }
    return 0;
}

static int split_result(const once_call *call, const mr_buf *output, moor_exec_result *result)
{
    const char *line = memrchr(output->data, '\n', output->size);
    char *rest = NULL;
    size_t err_size = line ? strtoul(line + 1, &rest, 10) : 0;
    if (!line || *rest != ' ' || err_size > (size_t)(line - output->data))
        return mr_fail(MOOR_UNAVAILABLE, "provider %s lost the end of a command's output",
                       call->box->provider->name);
    result->exit_code = (int)(strtoul(rest, NULL, 10) & 0xff);
    result->err = mr_memdup(line - err_size, err_size);
    result->err_size = err_size;
    result->out = output->data;
    result->out_size = (size_t)(line - output->data) - err_size;
    output->data[result->out_size] = '\0';
    return 0;
}

void mr_attempt_take(mr_attempt *attempt, const mr_json *reply)
{
    mr_bytes out = mr_text(mr_json_string(mr_json_get(reply, "stdout")));
    mr_bytes err = mr_text(mr_json_string(mr_json_get(reply, "stderr")));
    attempt->result = (moor_exec_result){.exit_code = mr_json_int(mr_json_get(reply, "exitCode")),
                                         .out = out.data,
                                         .out_size = out.size,
                                         .err = err.size ? err.data : "",
                                         .err_size = err.size};
}

int mr_exec_once(const mr_exec_route *route, const mr_box *box, const char *const *argv,
                 mr_bytes input, moor_exec_result *result)
{
    once_call call = {route, box, mr_random_id(), mr_now()};
    mr_buf *output = mr_buf_new();
    MR_TRY(start_call(&call, argv, input, output));
    MR_TRY(fetch_other_pages(&call, output));
    if (output->size > LARGEST_LEFT_RESULT)
        run_script(&call, mr_sh_cloud_forget, NULL, mr_text(""), mr_buf_new()); /* or it is swept */
    return split_result(&call, output, result);
}
