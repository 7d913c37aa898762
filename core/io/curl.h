/* libcurl on the loop. All of a client's transfers share its connections. */
#ifndef MR_IO_CURL_H
#define MR_IO_CURL_H

#include <curl/curl.h>

#include "io/task.h"

typedef struct {
    CURL *easy;
    mr_signal progress; /* raised when it ends; its callbacks may raise it too */
    bool started, ended;
    CURLcode outcome;
    char reason[CURL_ERROR_SIZE];
} mr_transfer;

/* For the current scope, whose end abandons it. Its callbacks run outside any task. */
mr_transfer *mr_transfer_new(void);
int mr_transfer_start(mr_transfer *transfer);

/* For the loop, as it stops. */
void mr_curl_end(void);

#endif
