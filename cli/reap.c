/* moorage reap */
#include <stdlib.h>

#include "commands.h"
#include "terminal.h"

static const char *const action_names[] = {
    [MOOR_REAP_ACTION_STORED] = "stored",       [MOOR_REAP_ACTION_ENDED] = "ended",
    [MOOR_REAP_ACTION_KILLED] = "killed",       [MOOR_REAP_ACTION_PRUNED] = "pruned",
    [MOOR_REAP_ACTION_DESTROYED] = "destroyed", [MOOR_REAP_ACTION_SKIPPED] = "skipped",
    [MOOR_REAP_ACTION_FAILED] = "failed",
};

typedef struct {
    bool json, dry_run;
    bool failed;
} reap_report;

static int print_reaping(const moor_reaping *reaping, void *payload)
{
    reap_report *report = payload;
    bool failed = reaping->action == MOOR_REAP_ACTION_FAILED;
    report->failed |= failed;
    if (report->json) {
        print_json(moor_reaping_to_json(reaping));
        return 0;
    }
    print(stdout, failed ? RED : BOLD, "%s%s", report->dry_run ? "(dry run) " : "",
          action_names[reaping->action]);
    print(stdout, PLAIN, " %s: %s\n", reaping->subject, reaping->detail);
    flush_output();
    return 0;
}

int reap_command(moor_client *client, const arguments *args)
{
    reap_report report = {.json = text_option(args, OPT_JSON),
                          .dry_run = text_option(args, OPT_DRY_RUN)};
    const moor_reap_options *wanted =
        MOOR_INIT(moor_reap_options, .dry_run = report.dry_run,
                  .force = text_option(args, OPT_FORCE), .cancel = catch_interrupt());
    int status = conclude(args, moor_client_reap(client, print_reaping, &report, wanted));
    return report.failed ? EXIT_FAILURE : status;
}
