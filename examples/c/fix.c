/*
 * Has an agent fix the failing test in a copy of this folder, and prints the patch. Kill it at any
 * moment and run it again: the key and the two ids lead back to the same sandbox, session and turn.
 *
 *     cc fix.c -o fix $(pkg-config --cflags --libs moorage)
 *     ./fix [COMMAND OF AN ACP AGENT] >fix.patch
 */
#include <moorage.h>
#include <stdio.h>
#include <stdlib.h>

static void check(const moor_error *error)
{
    if (error) {
        fprintf(stderr, "fix: %s\n%s", error->message, error->err ? error->err : "");
        exit(1);
    }
}

static int show(const moor_event *event, void *stream)
{
    return event->type == MOOR_EVENT_TYPE_TEXT && fputs(event->text, stream) == EOF;
}

int main(int argc, char **argv)
{
    moor_client *client;
    moor_sandbox *sandbox;
    moor_session *session;
    moor_turn *turn;
    moor_result *result;
    moor_diff *diff;
    const moor_sandbox_options *place = MOOR_INIT(moor_sandbox_options, .key = "fix", .copy = ".");
    const moor_session_options *agent =
        MOOR_INIT(moor_session_options, .id = "fix", .permissions = MOOR_PERMISSIONS_ALLOW,
                  .agent_command = argc > 1 ? argv[1] : NULL);

    check(moor_client_open(NULL, &client));
    check(moor_client_create_sandbox(client, place, &sandbox));
    check(moor_sandbox_create_session(sandbox, agent, &session));
    check(moor_session_prompt(session, "Fix the failing test",
                              MOOR_INIT(moor_prompt_options, .turn_id = "t1"), &turn));
    check(moor_turn_result(
        turn, MOOR_INIT(moor_result_options, .on_event = show, .payload = stderr), &result));
    check(result->error);
    check(moor_sandbox_diff(sandbox, NULL, &diff));
    fwrite(diff->patch, 1, diff->patch_size, stdout);

    moor_diff_free(diff);
    moor_result_free(result);
    moor_turn_close(turn);
    moor_session_close(session);
    moor_sandbox_close(sandbox);
    moor_client_close(client);
}
