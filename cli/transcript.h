/* A turn on stdout, for people or as JSON. */
#ifndef CLI_TRANSCRIPT_H
#define CLI_TRANSCRIPT_H

#include <moorage.h>

/* What has been shown so far. It starts as all zeros. */
typedef struct {
    moor_event_type last; /* the kind of the last thing shown */
    bool mid_line;
    bool live_line; /* the line shows a running tool, and will be erased */
    void *tools;    /* a search tree */
    size_t tools_size;
    char *plan;
} transcript;

void transcript_add(transcript *shown, const moor_event *event);

/* Leaves the cursor at the start of an empty line, for something else to be printed. */
void transcript_pause(transcript *shown);

/* Sums up a turn that has ended. */
void transcript_close(transcript *shown, const moor_result *result);

void transcript_free(transcript *shown);

void print_event_json(const moor_event *event);
void print_result_json(const moor_result *result);

#endif
