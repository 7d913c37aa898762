/* HTTP against tests/rigs/http_server.py. */
#include "net/http.h"

#include <stdlib.h>

#include "io/child.h"
#include "support.h"

static const char secure_server[] =
    "cd \"$1\" && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \\\n"
    "  -keyout key -out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1 &&\n"
    "exec python3 \"$0\" certificate key";

static const char *origin;

/* For the current scope. With a folder it speaks TLS, and leaves its certificate there. */
static int start_server(const char *folder)
{
    setenv("no_proxy", "*", 1);
    const char *text = folder ? secure_server : "exec python3 \"$0\"";
    mr_command command = {MOOR_LIST("sh", "-c", text, RIGS "/http_server.py", folder),
                          .has_input = true};
    mr_process *server;
    MR_TRY(mr_child_start(&(mr_child){command}, &server));
    mr_buf *port = mr_buf_new();
    while (!strchr(port->data, '\n')) {
        moor_output output = {0};
        MR_TRY(server->read(server, &output));
        CHECK(output.stream);
        if (output.stream == MOOR_STREAM_STDOUT)
            mr_buf_add(port, output.data, output.data_size);
    }
    origin = mr_format("http%s://127.0.0.1:%s", folder ? "s" : "", mr_trim(mr_buf_bytes(port)));
    return 0;
}

static const char *url_of(const char *path)
{
    return mr_format("%s%s", origin, path);
}

static int fetch(const char *method, const char *path, mr_bytes *body)
{
    return mr_http_fetch(&(mr_http_request){method, url_of(path)}, NULL, body);
}

static int expect_counting(mr_http *http, size_t size)
{
    size_t total = 0;
    mr_source body = mr_http_source(http);
    for (mr_bytes piece = {"", 1}; piece.size;) {
        MR_TRY(body.read(body.self, &piece));
        for (size_t i = 0; i < piece.size; i++)
            CHECK((unsigned char)piece.data[i] == (unsigned char)total++);
    }
    CHECK(total == size);
    return 0;
}

TASK_TEST(http, carries_a_large_body_both_ways)
{
    enum { SIZE = 3000 << 10 };
    MR_TRY(start_server(NULL));
    char *body = mr_alloc(SIZE);
    for (size_t i = 0; i < SIZE; i++)
        body[i] = (char)i;
    mr_http *http;
    mr_http_request request = {"PUT", url_of("/echo"), .body = {body, SIZE}};
    MR_TRY(mr_http_open(&request, &http));
    return expect_counting(http, SIZE);
}

TASK_TEST(http, waits_for_a_slow_reader)
{
    MR_TRY(start_server(NULL));
    mr_http *http;
    mr_http_request request = {.url = url_of("/bytes/8388608")};
    MR_TRY(mr_http_open(&request, &http));
    CHECK_TEXT(mr_http_header(http, "content-length"), "8388608");
    MR_TRY(mr_sleep(200));
    MR_TRY(expect_counting(http, 8 << 20));

    mr_bytes body;
    MR_TRY(mr_http_open(&request, &http));
    CHECK_FAILS(mr_http_read_all(http, 1000, &body), MOOR_LIMIT, "larger than 1000");
    return 0;
}

TASK_TEST(http, repeats_only_what_is_safe)
{
    MR_TRY(start_server(NULL));
    mr_bytes body;
    MR_TRY(fetch("GET", "/fail/2/503", &body));
    CHECK_TEXT(body.data, "3");
    CHECK_FAILS(fetch("POST", "/fail/1/503", &body), MOOR_UNAVAILABLE, "HTTP 503: not now");
    CHECK_FAILS(fetch("GET", "/fail/1/403?token=hush", &body), MOOR_DENIED, "/fail/1/403: HTTP");
    CHECK_FAILS(fetch("GET", "/fail/1/302", &body), MOOR_INVALID, "redirects are not followed");

    MR_TRY(fetch("GET", "/echo", &body)); /* which leaves a connection to reuse */
    CHECK_FAILS(fetch("POST", "/drop", &body), MOOR_UNAVAILABLE, "/drop");

    int64_t start = mr_now();
    MR_TRY(fetch("POST", "/fail/1/429/1", &body));
    CHECK_TEXT(body.data, "2");
    CHECK(mr_now() - start >= 1000);
    CHECK_FAILS(fetch("GET", "/fail/1/429/3600", &body), MOOR_UNAVAILABLE, "HTTP 429");
    return 0;
}

TASK_TEST(http, notices_silence_and_a_cut)
{
    MR_TRY(start_server(NULL));
    mr_http *http;
    mr_bytes body;
    mr_http_request silent = {"POST", url_of("/silent"), .idle_ms = 1000};
    CHECK_FAILS(mr_http_fetch(&silent, NULL, NULL), MOOR_UNAVAILABLE, "silent for 1 s");
    mr_http_request stall = {.url = url_of("/stall"), .idle_ms = 1000};
    MR_TRY(mr_http_open(&stall, &http));
    CHECK_FAILS(mr_http_read_all(http, 100, &body), MOOR_UNAVAILABLE, "silent for 1 s");
    CHECK_FAILS(fetch("POST", "/cut", &body), MOOR_UNAVAILABLE, "/cut");

    MR_SCOPE;
    mr_deadline(mr_now() + 100);
    CHECK(fetch("GET", "/silent", &body) == MOOR_DEADLINE);
    return 0;
}

TASK_TEST(http, stops_sending_what_is_refused)
{
    MR_TRY(start_server(NULL));
    enum { SIZE = 32 << 20 };
    mr_http_request request = {"PUT", url_of("/refuse"), .body = {mr_alloc(SIZE), SIZE}};
    CHECK_FAILS(mr_http_fetch(&request, NULL, NULL), MOOR_LIMIT, "HTTP 413: too much");
    return 0;
}

TASK_TEST(http, names_a_web_page_by_its_title)
{
    mr_bytes page = mr_text("<html>\n<head><title>\n Bad Gateway\n</title></head>\n<body>...");
    CHECK(mr_http_refusal("GET /", 502, page) == MOOR_UNAVAILABLE);
    CHECK_TEXT(mr_failed()->message, "GET /: HTTP 502: Bad Gateway");
    return 0;
}

TASK_TEST(http, verifies_certificates)
{
    const char *folder = scratch_folder();
    MR_TRY(start_server(folder));
    mr_bytes body;
    mr_http_request request = {"POST", url_of("/echo"), .body = mr_text("private")};
    CHECK_FAILS(mr_http_fetch(&request, NULL, &body), MOOR_DENIED, "certificate");
    request.route.ca_file = mr_format("%s/certificate", folder);
    MR_TRY(mr_http_fetch(&request, NULL, &body));
    CHECK_TEXT(body.data, "private");
    request.url = mr_format("https://localhost%s/echo", strrchr(origin, ':'));
    CHECK_FAILS(mr_http_fetch(&request, NULL, &body), MOOR_DENIED, "localhost");
    return 0;
}
