#include "follow.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "ask.h"
#include "background.h"
#include "commands.h"
#include "flush.h"
#include "terminal.h"
#include "transcript.h"

typedef struct {
    const arguments *args;
    moor_session *session;
    moor_turn *turn;
    bool json;
    bool can_ask;
    bool cancelled;
    bool may_have_answered; /* a request at which a background host left */
    _Atomic int64_t seen;   /* the number of the last event shown */
    atomic_bool is_showing;
    transcript shown;
} follower;

static int show_event(const moor_event *event, void *payload)
{
    follower *self = payload;
    self->is_showing = true;
    if (self->json)
        print_event_json(event);
    else
        transcript_add(&self->shown, event);
    self->seen = event->seq;
    self->is_showing = false;
    return 0;
}

static int show_wait(const moor_progress *progress, void *payload)
{
    follower *self = payload;
    if (is_screen(stdout))
        transcript_pause(&self->shown);
    flush_output();
    print(stderr, YELLOW, "%s\n", progress->message);
    return 0;
}

static bool is_writing(const follower *self)
{
    return self->is_showing || is_flush_due();
}

/* While nobody reads the output, the main thread is stuck in a write and cannot act on Ctrl-C. */
static void *cancel_if_stuck(void *payload)
{
    enum { STUCK_MICROSECONDS = 300000 };
    follower *self = payload;
    await_interrupt();
    if (!was_interrupted() || !is_writing(self))
        return NULL;
    int64_t seen = self->seen;
    usleep(STUCK_MICROSECONDS);
    if (is_writing(self) && self->seen == seen)
        moor_error_free(moor_turn_cancel(self->turn, NULL, NULL));
    return NULL;
}

static moor_error *cancel_turn(follower *self)
{
    self->cancelled = true;
    /* Ctrl-C during the replay of an old turn must not cancel a newer one. */
    moor_result *now;
    moor_error *error =
        moor_turn_peek(self->turn, MOOR_INIT(moor_turn_peek_options, .deadline = 0.5), &now);
    bool under_way = now ? now->status == MOOR_TURN_RUNNING || now->status == MOOR_TURN_WAITING
                         : error->code == MOOR_DEADLINE; /* it has a backlog */
    moor_result_free(now);
    if (!under_way)
        return error;
    moor_error_free(error);
    transcript_pause(&self->shown);
    flush_output();
    if (is_screen(stderr))
        fputc('\r', stderr); /* over the terminal's ^C; print() would not let it through */
    print(stderr, YELLOW,
          "Cancelling. Press Ctrl-C again to stop waiting, which may leave the turn running.\n");
    error = moor_turn_cancel(self->turn, NULL, NULL);
    if (error)
        print(stderr, YELLOW, "The turn may still be running. To stop it: %s\n",
              suggest(self->args, "cancel", moor_session_id(self->session)));
    return error;
}

/* Shows events until the turn ends or waits. Ctrl-C cancels it, and then it is shown to its end. */
static moor_error *advance(follower *self, moor_result **result)
{
    moor_result_options how = {
        .struct_size = sizeof how,
        .cancel = self->cancelled ? NULL : catch_interrupt(),
        .payload = self,
        .after = self->seen,
        .until_waiting = !self->cancelled,
        .on_event = show_event,
        .on_progress = show_wait,
    };
    moor_error *error = moor_turn_result(self->turn, &how, result);
    if (!error || !was_interrupted() || self->cancelled)
        return error;
    moor_error_free(error);
    error = cancel_turn(self);
    return error ? error : advance(self, result);
}

static moor_error *advance_and_ask(follower *self, moor_result **result)
{
    for (;;) {
        moor_error *error = advance(self, result);
        if (error || (*result)->status != MOOR_TURN_WAITING || !self->can_ask)
            return error;
        transcript_pause(&self->shown);
        self->may_have_answered = true;
        error = ask(self->session, self->turn, (*result)->requests[0], &self->can_ask);
        if (error)
            return error;
        moor_result_free(*result);
    }
}

/* Without a folder to apply it to, the whole patch is the way to get the work. */
static void suggest_next(const follower *self)
{
    const char *id = moor_session_id(self->session);
    if (!has_folder(self->session)) {
        print(stdout, DIM, "To see what changed: %s\n", suggest(self->args, "diff", id));
        return;
    }
    bool needs_dashes = *id == '-'; /* which would make an operand of any option after them */
    print(stdout, DIM, "To see what changed: %s%s\n",
          suggest(self->args, needs_dashes ? "diff --stat" : "diff", id),
          needs_dashes ? "" : " --stat");
    print(stdout, DIM, "To bring it into your folder: %s\n", suggest(self->args, "apply", id));
}

static int report(follower *self, const moor_result *result)
{
    const char *id = moor_session_id(self->session);
    if (self->json)
        print_result_json(result);
    if (result->status == MOOR_TURN_WAITING) {
        explain_requests(self->args, id, result->requests);
        return EXIT_WAITING;
    }
    if (!self->json)
        transcript_close(&self->shown, result);
    if (result->error)
        print_error(result->error);
    if (!self->json && result->tool_calls && *result->tool_calls)
        suggest_next(self);
    return result->status == MOOR_TURN_COMPLETED ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Turns that were detached behind this one must not be left without a host. */
static void hand_over(const follower *self)
{
    moor_session_info *info;
    moor_error_free(moor_session_describe(self->session, NULL, &info));
    if (info && (info->status == MOOR_SESSION_STATUS_RUNNING ||
                 info->status == MOOR_SESSION_STATUS_STARTING))
        leave_host(self->args, info->id);
    moor_session_info_free(info);
}

int follow_turn(const arguments *args, moor_session *session, moor_turn *turn)
{
    follower self = {
        .args = args,
        .session = session,
        .turn = turn,
        .json = text_option(args, OPT_JSON),
        .can_ask = has_terminal(),
        .may_have_answered = text_option(args, OPT_PERMISSIONS) || text_option(args, OPT_RULE),
        .seen = number_option(args, OPT_AFTER),
    };
    moor_result *result;
    pthread_t watcher;
    catch_interrupt();
    bool is_watched = pthread_create(&watcher, NULL, cancel_if_stuck, &self) == 0;
    moor_error *error = advance_and_ask(&self, &result);
    stop_awaiting_interrupt();
    if (is_watched)
        pthread_join(watcher, NULL);
    transcript_pause(&self.shown);
    int status = error ? conclude(args, error) : report(&self, result);
    if (result && (self.may_have_answered || self.cancelled))
        hand_over(&self);
    moor_result_free(result);
    transcript_free(&self.shown);
    return status;
}
