/* moorage inspect and trace */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

/* For its owner only, like the store that it comes from. */
static int save_page(const moor_page *page, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0) {
        FILE *file = checked(fdopen(fd, "w"));
        bool written = fwrite(page->html, 1, page->html_size, file) == page->html_size;
        if (fclose(file) == 0 && written)
            return EXIT_SUCCESS;
    }
    complain(format("cannot write %s: %s", path, strerror(errno)));
    return EXIT_FAILURE;
}

int inspect_command(moor_client *client, const arguments *args)
{
    const char *path = text_option(args, OPT_OUTPUT);
    if (!path && isatty(STDOUT_FILENO))
        bad_usage(args, "inspect writes HTML: name a file with -o, or redirect its output");
    moor_session *session;
    moor_page *page = NULL;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error = moor_session_inspect(session, NULL, &page);
    int status = EXIT_SUCCESS;
    if (page && path)
        status = save_page(page, path);
    else if (page)
        fwrite(page->html, 1, page->html_size, stdout);
    moor_page_free(page);
    moor_session_close(session);
    return status ? status : conclude(args, error);
}

static int print_trace(moor_session *session, const arguments *args)
{
    moor_trace *trace;
    moor_error *error =
        moor_session_trace(session,
                           MOOR_INIT(moor_trace_options, .after = number_option(args, OPT_AFTER),
                                     .content = text_option(args, OPT_WITH_CONTENT) != NULL),
                           &trace);
    if (trace) {
        print_json_part(trace->otlp);
        print(stdout, PLAIN, "\n");
    }
    if (trace && trace->more)
        complain(format("there is more: add --after %lld", (long long)trace->last_seq));
    moor_trace_free(trace);
    return conclude(args, error);
}

static void report_export(const moor_export_result *result, const arguments *args)
{
    if (text_option(args, OPT_JSON))
        print_json(moor_export_result_to_json(result));
    else
        print(stdout, PLAIN, "Sent %lld spans of trace %s, up to event %lld.\n",
              (long long)result->spans, result->id, (long long)result->last_seq);
    if (result->rejected)
        complain(format("the collector refused %lld of the spans", (long long)result->rejected));
    if (result->warning)
        complain(result->warning);
}

static int export_trace(moor_session *session, const arguments *args)
{
    moor_export_result *result;
    moor_error *error = moor_session_export_trace(
        session,
        MOOR_INIT(moor_export_options, .after = number_option(args, OPT_AFTER),
                  .content = text_option(args, OPT_WITH_CONTENT) != NULL,
                  .endpoint = text_option(args, OPT_ENDPOINT)),
        &result);
    if (result)
        report_export(result, args);
    bool refused = result && result->rejected;
    moor_export_result_free(result);
    return refused ? EXIT_FAILURE : conclude(args, error);
}

int trace_command(moor_client *client, const arguments *args)
{
    moor_session *session;
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (error)
        return conclude(args, error);
    int status = (text_option(args, OPT_PRINT) ? print_trace : export_trace)(session, args);
    moor_session_close(session);
    return status;
}
