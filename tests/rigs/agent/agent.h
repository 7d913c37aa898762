/* What the parts of the scripted agent share. main.c describes the program. */
#ifndef SCRIPTED_AGENT_H
#define SCRIPTED_AGENT_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(index) __attribute__((format(printf, index, index + 1)))

/* json.c: a value is a pointer to its first byte in a NUL-terminated line, or NULL if absent. */

const char *json_get(const char *object, const char *key);
const char *json_first(const char *array);
const char *json_next(const char *element);
int json_length(const char *value);
bool json_is(const char *value, const char *string);
/* The text of a string value, or "" for any other. The caller frees it. */
char *json_decode(const char *value);
/* Text as the inside of a JSON string. The caller frees it. */
char *json_escape(const char *text, size_t length, bool keep_escapes);

/* wire.c */

#define FOREVER (-1)

/* Returns its argument, or exits if an allocation or an open has failed. */
void *must(void *pointer);
long long now_ms(void);
void log_input_to(const char *path);
/* The next line, which the caller frees, or NULL once the deadline has passed. */
char *read_line(long long deadline);
/* Sends one message; the format gives the members that follow "jsonrpc". */
void send_message(const char *format, ...) PRINTF(1);
void send_result(const char *request, const char *format, ...) PRINTF(2);
void send_error(const char *request, int code, const char *escaped_message);

/* session.c */

struct session {
    struct session *next;
    char id[16];
    const char *mode;
    const char *model;
    const char *thought_level;
    char *memory;
    double cost;
    bool cancelled;
    FILE *history; /* the updates that session/load replays, or NULL */
};

struct session *session_new(void);
struct session *session_find(const char *id_value);
/* Finds a session, even one that an earlier process kept. */
struct session *session_restore(const char *id_value);
void session_remember(struct session *session, const char *word);
void session_record_prompt(struct session *session, const char *text_value);
void session_replay(struct session *session);
/* Writes a session/update without flushing; the format gives the members of the update. */
void session_update(struct session *session, const char *format, ...) PRINTF(2);
/* The bytes that session_update() puts around those members, the newline included. */
size_t session_update_overhead(const struct session *session);
bool home_has(const char *name);

/* mcp.c */

/* Keeps the `mcpServers` of a request that opens a session. */
void mcp_remember(const char *servers);
/* Takes "SERVER TOOL ARGUMENTS". Returns what to say, which the caller frees. */
char *mcp_call(char *words);

/* script.c */

void run_prompt(struct session *session, const char *request);

/* main.c */

struct options {
    bool mute;
    bool resume;
    bool load;
    bool fail_load;
    bool modes;
};

extern struct options options;

/* Serves a message that arrives in mid-turn, and frees it. */
void serve_in_turn(char *message);

#endif
