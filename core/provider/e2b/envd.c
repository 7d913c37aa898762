/*
 * The daemon drops output that nobody is attached to, and keeps a command's stdin open when its
 * client dies. So its streams carry only brief calls, whose results wait in the sandbox. It also
 * sends variables and stdin to E2B's logs, but not files, so a call's input is uploaded.
 */
#include "base/base64.h"
#include "base/clock.h"
#include "base/json_write.h"
#include "provider/e2b/e2b.h"
#include "provider/e2b/frames.h"

#define ENVD_PORT "49983"

static mr_service daemon_of(const mr_box *box)
{
    const mr_memo *memo = mr_memo_of(box);
    const char *id = mr_url_escape(box->layout->reference);
    const char *gateway = mr_e2b_site_of(box).sandbox_url;
    mr_list *headers = mr_list_new();
    mr_list_extend(headers, MOOR_LIST(mr_format("E2b-Sandbox-Id: %s", id),
                                      mr_format("E2b-Sandbox-Port: %s", ENVD_PORT)));
    const char *url =
        gateway ? gateway : mr_format("https://" ENVD_PORT "-%s.%s", id, memo->domain);
    return (mr_service){url, mr_strdup(memo->token), "X-Access-Token", mr_items(headers)};
}

/* Use renews the idle period, once a third of that has passed. */
static int prepare_for_call(const mr_box *box)
{
    if (!*mr_memo_of(box)->domain)
        MR_TRY(mr_e2b_look(box, &(mr_e2b_state){0}));
    const mr_memo *memo = mr_memo_of(box);
    bool is_due = memo->idle_seconds &&
                  memo->awake_until - mr_wall_time() < memo->idle_seconds * 1000 * 2 / 3;
    return is_due && !box->passive ? mr_e2b_resume(box) : 0;
}

/* A sandbox that is paused, one that is gone and a proxy in trouble all answer with a 502. */
static int ask_daemon(const mr_box *box, const mr_service_request *request, mr_attempt *attempt,
                      mr_bytes *reply)
{
    mr_service daemon = daemon_of(box);
    mr_http *http = NULL;
    int code = mr_service_fetch(&daemon, request, &http, reply);
    long status = mr_http_status(http);
    return status == 502 || status == 401 || status == 404 ? mr_cloud_wake(box, attempt) : code;
}

/* Older daemons take only a form. */
static int upload_input(const mr_box *box, const char *path, mr_attempt *attempt)
{
    MR_SCOPE;
    const char *boundary = mr_random_id();
    mr_buf *form = mr_buf_new();
    mr_buf_printf(
        form, "--%s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"input\"\r\n\r\n",
        boundary);
    mr_buf_add(form, attempt->input.data, attempt->input.size);
    mr_buf_printf(form, "\r\n--%s--\r\n", boundary);
    const char *type = mr_format("Content-Type: multipart/form-data; boundary=%s", boundary);
    mr_service_request request = {"POST", mr_format("/files?path=%s", mr_url_escape(path)),
                                  .body = mr_buf_bytes(form), .headers = MOOR_LIST(type),
                                  .repeatable = true};
    return ask_daemon(box, &request, attempt, &(mr_bytes){0});
}

/* `login` is a header that names a user, or NULL. */
static int start_process(const mr_box *box, const char *const *argv, const char *login,
                         mr_attempt *attempt)
{
    const char *message = mr_json_format("{'process':{'cmd':%s,'args':%j},'stdin':false}", argv[0],
                                         mr_json_strings(argv + 1));
    mr_service_request request = {"POST", "/process.Process/Start", .body = mr_envd_frame(message),
                                  .headers = MOOR_LIST("Content-Type: application/connect+json",
                                                       "Connect-Protocol-Version: 1",
                                                       "Keepalive-Ping-Interval: 10", login),
                                  .repeatable = true};
    mr_bytes stream = {0};
    MR_TRY(ask_daemon(box, &request, attempt, &stream));
    mr_service daemon = daemon_of(box);
    return mr_service_mask(&daemon, mr_envd_read_run(stream, &attempt->result));
}

static int exec_by_daemon(const mr_box *box, mr_attempt *attempt)
{
    MR_TRY(prepare_for_call(box));
    mr_list *words = mr_list_new();
    if (attempt->input.size) {
        const char *folder = box->layout->state ? box->layout->state : "/tmp";
        const char *path = mr_format("%s/moorage-input/%s", folder, mr_random_id());
        MR_TRY(upload_input(box, path, attempt));
        mr_list_extend(words, MOOR_LIST("sh", "-c", mr_sh_e2b_feed, "sh", path));
    }
    mr_list_extend(words, attempt->argv);
    return start_process(box, mr_items(words), NULL, attempt);
}

const mr_exec_route mr_envd_commands = {exec_by_daemon, .has_stdin = true, .exact_output = true,
                                        .input_limit = 4 << 20, .output_limit = 4 << 20};

int mr_envd_run_as_root(const mr_box *box, const mr_script *script)
{
    mr_attempt attempt = {0};
    const char *login = mr_format("Authorization: Basic %s", mr_base64(mr_text("root:")));
    MR_TRY(start_process(box, mr_script_argv(script), login, &attempt));
    return mr_expect_success(&attempt.result, script->what);
}
