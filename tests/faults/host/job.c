/* The main job, through the public API. It prints what the tests check, as one line of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "faults.h"

#define SCRIPT "count 3; ask first; ask second; say done"

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "wrong: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static moor_error *open_client(job *self)
{
    return moor_client_open(NULL, &self->client);
}

static moor_error *close_client(job *self)
{
    moor_client_close(self->client);
    self->client = NULL;
    return NULL;
}

static bool is_local(const job *self)
{
    return strcmp(self->provider, "local") == 0;
}

static moor_error *create_sandbox(job *self)
{
    const moor_mount *mounts[] = {MOOR_INIT(moor_mount, self->agent, "/opt/agent"), NULL};
    moor_sandbox_options options = {sizeof options, .provider = self->provider, .key = "job",
                                    .mounts = is_local(self) ? NULL : mounts};
    return moor_client_create_sandbox(self->client, &options, &self->sandbox);
}

static moor_error *run_command(job *self)
{
    moor_exec_result *result;
    moor_error *error = moor_sandbox_exec(
        self->sandbox, MOOR_LIST("cat"),
        MOOR_INIT(moor_exec_options, .input = "echo", .input_size = strlen("echo")), &result);
    require(error || (!result->exit_code && !strcmp(result->out, "echo")), "the command's output");
    moor_exec_result_free(result);
    return error;
}

static moor_error *write_file(job *self)
{
    return moor_sandbox_write_file(self->sandbox, "note", SCRIPT, strlen(SCRIPT), NULL);
}

static moor_error *read_file(job *self)
{
    moor_file_content *content;
    moor_error *error = moor_sandbox_read_file(self->sandbox, "note", NULL, &content);
    require(error || !strcmp(content->data, SCRIPT), "the file's content");
    moor_file_content_free(content);
    return error;
}

static moor_error *create_session(job *self)
{
    char variable[4096];
    snprintf(variable, sizeof variable, "AGENT=%s", is_local(self) ? self->agent : "/opt/agent");
    moor_session_options options = {sizeof options, .id = SESSION, .env = MOOR_LIST(variable),
                                    .agent_command = "exec \"$AGENT\" --log received"};
    return moor_sandbox_create_session(self->sandbox, &options, &self->session);
}

static moor_error *prompt(job *self)
{
    return moor_session_prompt(self->session, SCRIPT,
                               MOOR_INIT(moor_prompt_options, .turn_id = TURN), &self->turn);
}

static moor_decision allow(const moor_request *request, void *unused)
{
    (void)unused;
    require(!strcmp(request->title, "second"), "the first request is still open");
    return MOOR_DECISION_ALLOW;
}

static moor_error *await_result(job *self)
{
    moor_result_options options = {sizeof options, .cancel = self->cancel, .on_request = allow};
    moor_error *error = moor_turn_result(self->turn, &options, &self->result);
    if (!error && self->result->error)
        require(false, self->result->error->message);
    return error;
}

static moor_error *attach(job *self)
{
    moor_session_close(self->session);
    return moor_client_attach(self->client, SESSION, NULL, &self->session);
}

static moor_error *read_received(job *self)
{
    return moor_sandbox_read_file(self->sandbox, "received", NULL, &self->received);
}

static int add_event(const moor_event *event, void *log)
{
    fprintf(log, "%s{\"seq\":%lld,\"from\":\"%s\",\"message\":%s}", ftell(log) ? "," : "",
            (long long)event->seq, event->from == MOOR_SOURCE_CLIENT ? "client" : "other",
            event->message);
    return 0;
}

static void print_report(const job *self, const char *log)
{
    printf("{\"text\":\"%s\",\"log\":[%s],\"received\":[", self->result->text, log);
    for (const char *at = self->received->data; *at; at++)
        putchar(*at == '\n' ? at[1] ? ',' : ' ' : *at);
    puts("]}");
    fflush(stdout);
}

static moor_error *read_log(job *self)
{
    static char text[1 << 16];
    FILE *log = fmemopen(text, sizeof text, "w");
    require(log, "no stream for the log");
    moor_error *error = moor_session_events(self->session, add_event, log, NULL);
    fclose(log);
    if (!error)
        print_report(self, text);
    return error;
}

static moor_error *delete_session(job *self)
{
    moor_error *error = moor_session_delete(self->session, NULL);
    if (!error || error->code != MOOR_NOT_FOUND)
        return error;
    moor_error_free(error); /* the last try failed only after it had done its work */
    return NULL;
}

static moor_error *destroy_sandbox(job *self)
{
    return moor_sandbox_destroy(self->sandbox, NULL);
}

static moor_error *release_handles(job *self)
{
    moor_file_content_free(self->received);
    moor_result_free(self->result);
    moor_turn_close(self->turn);
    moor_session_close(self->session);
    moor_sandbox_close(self->sandbox);
    return NULL;
}

#define STEP(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

const job_step opening = STEP(open_client), closing = STEP(close_client);

const job_step job_steps[] = {
    STEP(create_sandbox),      STEP(run_command),     STEP(write_file),
    STEP(read_file),           STEP(create_session),  STEP(prompt),
    STEP(allow_first_request), STEP(await_result),    STEP(attach),
    STEP(read_received),       STEP(read_log),        STEP(delete_session),
    STEP(destroy_sandbox),     STEP(release_handles), {0},
};
