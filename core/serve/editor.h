/*
 * The agent's side of ACP version 1, for an editor. Nothing is relayed: the editor's requests
 * become calls on a session, and what it hears is read from the session's log. So it may go at any
 * moment, and another take its place.
 */
#ifndef MR_SERVE_EDITOR_H
#define MR_SERVE_EDITOR_H

#include "serve/rpc.h"
#include "session/session.h"

/* In a session's metadata. */
#define MR_EDITOR_FOLDER "editor.folder"
#define MR_EDITOR_TITLE "editor.title"
#define MR_EDITOR_COPIED "editor.copied"

typedef struct {
    mr_client *client;
    mr_arena **scope; /* lasts as long as the connection */
    const moor_session_maker *maker;
    bool takes_forms;
    mr_table *views;  /* by session id */
    mr_list *made;    /* the ids of the sessions that were made for it */
    mr_mutex syncing; /* several sessions may share a copy */
} mr_editor;

enum { MR_MOST_ASKED = 256, MR_AUTH_REQUIRED = -32000 };

/* An open request of the agent's that has been put to the editor. */
typedef struct {
    int64_t seq;
    bool is_awaited; /* the editor has yet to respond */
} mr_asked;

/* A session that the editor has opened. It lasts as long as the connection. */
typedef struct {
    mr_editor *editor;
    mr_rpc *rpc;
    const char *id;
    const char *folder, *inside; /* the project, on the host and in the sandbox */
    mr_task *follower;           /* NULL once it is closed */
    mr_mutex order;              /* has prompts, cancels and answers act as they came */
    mr_chain prompts;            /* mr_awaited_turn */
    mr_signal changed;           /* one of them has ended, or the follower has */
    mr_table *labels;            /* what the agent calls its settings and their values */
    size_t label_count;
    mr_table *told; /* the notices about the copy that it has had */
    mr_asked asked[MR_MOST_ASKED];
    size_t asked_count;
} mr_view;

/* A turn for whose end a `session/prompt` waits. */
typedef struct {
    mr_link link;
    mr_view *view;
    const char *turn;
    mr_rpc_call *call;
} mr_awaited_turn;

/* editor_updates.c */

typedef enum { MR_VIEW_NEW, MR_VIEW_LOAD, MR_VIEW_RESUME } mr_view_start;

/* Answers the call that opened the view, then passes on the session's events until cancelled. */
int mr_view_follow(mr_view *view, mr_rpc_call *call, mr_view_start start);

/* Tells the user something, among the agent's words. */
void mr_view_notice(const mr_view *view, const char *text);

/* Brings the agent's edits to a project that it has a copy of; with `both_ways`, the user's too. */
int mr_view_sync(mr_view *view, const mr_session *session, bool both_ways);

/* Takes the editor's response to a request of the agent's. */
int mr_editor_take_answer(mr_editor *editor, const mr_json *response);

/* editor_settings.c */

/* Notes the labels in a result or an update of the agent's. */
void mr_view_note_labels(mr_view *view, const mr_json *holder);

/* As JSON. An agent may have no modes, which is NULL. */
const char *mr_view_modes(const mr_view *view, const mr_session_state *state);
const char *mr_view_options(const mr_view *view, const mr_session_state *state);

/* editor_paths.c */

/*
 * Rewrites, in place, the paths and file URIs that lie in the folder `from` to lie in `to`. Text is
 * left alone. Locations and diffs elsewhere are dropped: an editor would open them on the host.
 */
void mr_map_paths(const mr_json *tree, const char *from, const char *to);

#endif
