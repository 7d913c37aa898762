/* TLS by libcurl, which is loaded only by a process that sends a key over it. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "gateway/gateway.h"

static struct {
    CURL *(*init)(void);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    CURLcode (*perform)(CURL *);
    CURLcode (*receive)(CURL *, void *, size_t, size_t *);
    CURLcode (*send)(CURL *, const void *, size_t, size_t *);
    char problem[CURL_ERROR_SIZE];
} libcurl;

static bool load_libcurl(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    return library && (libcurl.init = dlsym(library, "curl_easy_init")) &&
           (libcurl.set = dlsym(library, "curl_easy_setopt")) &&
           (libcurl.get = dlsym(library, "curl_easy_getinfo")) &&
           (libcurl.perform = dlsym(library, "curl_easy_perform")) &&
           (libcurl.receive = dlsym(library, "curl_easy_recv")) &&
           (libcurl.send = dlsym(library, "curl_easy_send"));
}

int mr_tls_connect(mr_route *route)
{
    CURL *easy = route->tls = load_libcurl() ? libcurl.init() : NULL;
    if (!easy) {
        snprintf(route->problem, sizeof route->problem, "libcurl.so.4 cannot be loaded");
        return -1;
    }
    char url[MR_HOST_TEXT_MAX];
    snprintf(url, sizeof url, "https://%s:%d/", route->host.name, route->host.port);
    static char mapping[MR_HOST_TEXT_MAX]; /* so that it does not look the name up again */
    static struct curl_slist checked = {mapping, NULL};
    snprintf(mapping, sizeof mapping, "::%s:", route->address.name);

    libcurl.set(easy, CURLOPT_URL, url);
    libcurl.set(easy, CURLOPT_CONNECT_TO, &checked);
    libcurl.set(easy, CURLOPT_CONNECT_ONLY, 1L);
    libcurl.set(easy, CURLOPT_CONNECTTIMEOUT, (long)MR_CONNECT_SECONDS);
    libcurl.set(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl.set(easy, CURLOPT_NOSIGNAL, 1L);
    libcurl.set(easy, CURLOPT_ERRORBUFFER, libcurl.problem);
    if (getenv("SSL_CERT_FILE"))
        libcurl.set(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    curl_socket_t fd = -1;
    if (libcurl.perform(easy) == CURLE_OK)
        libcurl.get(easy, CURLINFO_ACTIVESOCKET, &fd);
    snprintf(route->problem, sizeof route->problem, "%s", libcurl.problem);
    return fd;
}

static ssize_t tls_outcome(CURLcode code, size_t size)
{
    errno = code == CURLE_AGAIN ? EAGAIN : EIO;
    return code == CURLE_OK ? (ssize_t)size : -1;
}

ssize_t mr_tls_receive(void *tls, void *buffer, size_t size)
{
    CURLcode code = libcurl.receive(tls, buffer, size, &size);
    return tls_outcome(code, size);
}

ssize_t mr_tls_send(void *tls, const void *data, size_t size)
{
    CURLcode code = libcurl.send(tls, data, size, &size);
    errno = EAGAIN;
    return code == CURLE_OK && size == 0 ? -1 : tls_outcome(code, size);
}
