/*
 * The files of a call, in a folder that only the sandbox's user can enter:
 *
 *   ID       the claim, with the pid of the shell that runs the command
 *   ID.in    its input. Each piece is written at its own offset, so a repeat is harmless
 *   ID.out   its stdout; then the end of its stderr, and a line with that size and its exit code
 *   ID.done  there once ID.out is whole
 */
#include "provider/cloud/exec_once.h"

#include <stdlib.h>

#include "base/base64.h"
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

/* Every script starts so, and takes the call's id first. It exports nothing. */
#define ONCE_PRELUDE                                                                               \
    "moor_calls=${TMPDIR:-/tmp}/moorage-calls-$USER; moor_call=$moor_calls/$1\n"                   \
    "[ -d \"$moor_calls\" ] || mkdir -p -m 700 \"$moor_calls\"\n"                                  \
    "[ -O \"$moor_calls\" ] || { echo \"cannot keep files in $moor_calls\" >&2; exit 1; }\n"

const char mr_once_clearing_script[] =
    ONCE_PRELUDE "find \"$moor_calls\" -type f -name '*.*' -exec rm -f {} +\n";

static const char *const receive_functions[] = {
    [MR_INPUT_EXACT] = "receive() { cat; }\n",
    [MR_INPUT_VARIABLES] =
        "unset moor_text; moor_n=0\n"
        "while eval \"moor_part=\\$MOORAGE_INPUT_$moor_n\"; [ \"$moor_part\" ]\n"
        "do\n"
        "  unset MOORAGE_INPUT_$moor_n\n"
        "  moor_text=$moor_text$moor_part moor_n=$((moor_n + 1))\n"
        "done\n"
        "receive() { printf %s \"$moor_text\" | base64 -d; }\n",
};

/* ID OFFSET END. It stops without a word if the piece was cut on its way, to be sent again. */
#define ONCE_STORE                                                                                 \
    "if [ ! -e \"$moor_call\" ]; then\n"                                                           \
    "  { [ $2 = 0 ] || dd bs=1 seek=$2 count=0 conv=notrunc </dev/null 2>/dev/null\n"              \
    "    receive; } 1<>\"$moor_call.in\" || exit\n"                                                \
    "  [ $(wc -c <\"$moor_call.in\") -ge $3 ] || exit 0\n"                                         \
    "fi\n"

/* A reply is whole if it ends with this. */
#define ONCE_END "printf .\n"

static const char store_script[] = ONCE_STORE ONCE_END;

/*
 * ID OFFSET END PAGE_SIZE WORKER ARGV... The worker has a session of its own, so it survives a
 * service that kills what its client has given up on. One call in 64 sweeps the folder.
 */
static const char start_script[] = ONCE_STORE
    "case $1 in [0-3]0*) find \"$moor_calls\" -type f -mmin +5 -exec rm -f {} + ;; esac\n"
    "moor_page=$4 moor_worker=$5 moor_misses=0; shift 5\n"
    "[ -e \"$moor_call\" ] ||\n"
    "  setsid sh -c \"$moor_worker\" sh \"$moor_call\" \"$@\" </dev/null >/dev/null 2>&1\n"
    "until [ -e \"$moor_call.done\" ]; do\n"
    "  { read -r moor_pid <\"$moor_call\" && [ -e /proc/$moor_pid/fd/0 ]; } 2>/dev/null ||\n"
    "    [ $((moor_misses += 1)) -lt 20 ] ||\n"
    "    { echo 'it was killed, or had no room for its output' >&2; exit 1; }\n"
    "  sleep 0.05\n"
    "done\n"
    "page() { head -c $moor_page \"$moor_call.out\"; }\n"
    "send || exit\n" ONCE_END;

/* CALL ARGV... */
static const char worker_script[] =
    "moor_call=$1 moor_size=0; shift\n"
    "set -C; echo $$ >\"$moor_call\" || exit; set +C\n"
    "(exec \"$@\") <\"$moor_call.in\" >>\"$moor_call.out\" 2>>\"$moor_call.err\"\n"
    "moor_code=$?\n"
    "if [ -s \"$moor_call.err\" ]; then\n"
    "  tail -c 1048576 \"$moor_call.err\" >\"$moor_call.end\" || exit\n"
    "  moor_size=$(wc -c <\"$moor_call.end\")\n"
    "  cat \"$moor_call.end\" >>\"$moor_call.out\" || exit\n"
    "fi\n"
    "rm -f \"$moor_call.in\" \"$moor_call.err\" \"$moor_call.end\"\n"
    "printf '\\n%d %d' $moor_size $moor_code >>\"$moor_call.out\" && : >\"$moor_call.done\"\n";

/* ID OFFSET PAGE_SIZE */
static const char page_script[] =
    "moor_from=$(($2 + 1)) moor_page=$3\n"
    "page() { tail -c +$moor_from \"$moor_call.out\" | head -c $moor_page; }\n"
    "send || exit\n" ONCE_END;

/* ID. The claim stays, for a copy of the first request that is still on its way. */
static const char forget_script[] = "rm -f \"$moor_call.out\"\n" ONCE_END;

typedef struct {
    const mr_exec_route *route;
    const mr_box *box;
    const char *id;
    int64_t began;
} once_call;

static size_t piece_size(const mr_exec_route *route)
{
    if (route->input_way == MR_INPUT_EXACT)
        return route->input_limit;
    return (MR_MIN(route->input_limit, (size_t)VARIABLES_SIZE) - FRAMING_ROOM) / 4 * 3;
}

/* `base64` makes a line of 77 bytes from every 57. */
static size_t page_size(const mr_exec_route *route)
{
    size_t room = route->output_limit - FRAMING_ROOM;
    return route->exact_output ? room : room / 77 * 57;
}

static mr_attempt plan_attempt(const once_call *call, const char *script, const char *const *args,
                               mr_bytes piece)
{
    const mr_exec_route *route = call->route;
    const char *text =
        mr_format("%s%ssend() { page%s; }\n%s", ONCE_PRELUDE, receive_functions[route->input_way],
                  route->exact_output ? "" : " | base64", script);
    mr_list *argv = mr_list_new(), *env = mr_list_new();
    mr_list_extend(argv, MOOR_LIST("sh", "-c", text, "sh", call->id));
    mr_list_extend(argv, args);
    if (route->input_way == MR_INPUT_VARIABLES) {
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
        return mr_fail(MOOR_UNAVAILABLE, "provider %s could not finish a command: %s",
                       call->box->provider->name, said.size ? mr_trim(said) : "it was cut short");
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
        MR_TRY(run_script(call, store_script, MOOR_LIST(decimal(at), decimal(at + most)),
                          (mr_bytes){input.data + at, most}, output));
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST(decimal(at), decimal(input.size),
                                   decimal(page_size(call->route)), worker_script));
    mr_list_extend(args, argv);
    mr_bytes last = {input.size ? input.data + at : "", input.size - at};
    return run_script(call, start_script, mr_items(args), last, output);
}

static int fetch_other_pages(const once_call *call, mr_buf *output)
{
    size_t page = page_size(call->route);
    for (size_t whole = page; output->size == whole; whole += page) {
        if (whole > LARGEST_RESULT)
            return mr_fail(MOOR_LIMIT, "a command printed more than %d MiB", LARGEST_RESULT >> 20);
        MR_TRY(run_script(call, page_script, MOOR_LIST(decimal(whole), decimal(page)), mr_text(""),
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
        run_script(&call, forget_script, NULL, mr_text(""), mr_buf_new()); /* or it is swept */
    return split_result(&call, output, result);
}
