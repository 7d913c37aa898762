/*
 * Sessions. With --resume or --load each keeps $HOME/scripted-agent.ID.memory, the word it was
 * told to remember; with --load also $HOME/scripted-agent.ID.history, the updates to replay.
 */
#include "agent.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define UPDATE_HEAD                                                                                \
    "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\","                                          \
    "\"params\":{\"sessionId\":\"%s\",\"update\":{"
#define UPDATE_TAIL "}}}\n"

static struct session *sessions;

static const char *home(void)
{
    const char *path = getenv("HOME");

    return path ? path : ".";
}

bool home_has(const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", home(), name);
    return access(path, F_OK) == 0;
}

static FILE *open_state(const char *id, const char *kind, const char *mode)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/scripted-agent.%s.%s", home(), id, kind);
    return fopen(path, mode);
}

static struct session *add_session(const char *id)
{
    struct session *session = must(calloc(1, sizeof(*session)));

    snprintf(session->id, sizeof(session->id), "%s", id);
    session->mode = "default";
    session->model = "small";
    session->thought_level = "low";
    if (options.load)
        session->history = must(open_state(id, "history", "ae"));
    session->next = sessions;
    return sessions = session;
}

struct session *session_new(void)
{
    unsigned number;
    char id[16];

    /* A pid alone repeats from one pid namespace to the next. */
    if (getrandom(&number, sizeof(number), 0) != sizeof(number))
        number = (unsigned)now_ms();
    snprintf(id, sizeof(id), "s%08x", number);

    struct session *session = add_session(id);

    session_remember(session, "");
    return session;
}

struct session *session_find(const char *id_value)
{
    struct session *session = sessions;

    while (session && !json_is(id_value, session->id))
        session = session->next;
    return session;
}

struct session *session_restore(const char *id_value)
{
    struct session *session = session_find(id_value);
    char *id = json_decode(id_value);
    FILE *file = session ? NULL : open_state(id, "memory", "re");

    if (file) {
        size_t size = 0;

        session = add_session(id);
        if (getdelim(&session->memory, &size, '\0', file) < 0) {
            free(session->memory);
            session->memory = must(strdup(""));
        }
        fclose(file);
    }
    free(id);
    return session;
}

void session_remember(struct session *session, const char *word)
{
    free(session->memory);
    session->memory = must(strdup(word));
    if (options.resume || options.load) {
        FILE *file = must(open_state(session->id, "memory", "we"));

        fputs(word, file);
        fclose(file);
    }
}

void session_record_prompt(struct session *session, const char *text_value)
{
    if (!session->history || !text_value)
        return;
    fprintf(session->history,
            UPDATE_HEAD
            "\"sessionUpdate\":\"user_message_chunk\","
            "\"content\":{\"type\":\"text\",\"text\":%.*s}" UPDATE_TAIL,
            session->id, json_length(text_value), text_value);
}

void session_replay(struct session *session)
{
    FILE *file = must(open_state(session->id, "history", "re"));
    char *line = NULL;
    size_t size = 0;

    /* A kill may have torn the last line. */
    while (getline(&line, &size, file) > 0 && strchr(line, '\n'))
        fputs(line, stdout);
    free(line);
    fclose(file);
}

void session_update(struct session *session, const char *format, ...)
{
    FILE *files[] = {stdout, session->history};

    for (size_t i = 0; i < COUNT(files) && files[i]; i++) {
        va_list args;

        fprintf(files[i], UPDATE_HEAD, session->id);
        va_start(args, format);
        vfprintf(files[i], format, args);
        va_end(args);
        fputs(UPDATE_TAIL, files[i]);
    }
}

size_t session_update_overhead(const struct session *session)
{
    return (size_t)snprintf(NULL, 0, UPDATE_HEAD UPDATE_TAIL, session->id);
}
