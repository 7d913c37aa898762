#include "api/checks/checks.h"

enum { CHECK_PATIENCE_MS = 120000 };

static int run_in_time(mr_job job, void *arg)
{
    MR_SCOPE;
    mr_deadline(mr_now() + CHECK_PATIENCE_MS);
    return mr_scoped(job, arg);
}

int mr_check_run(const char *name, mr_job job, void *arg, moor_check_callback each, void *payload)
{
    MR_SCOPE;
    bool ok = run_in_time(job, arg) == 0;
    const char *detail = ok ? "" : mr_strdup(mr_failed()->message);
    MR_TRY(mr_task_check());
    if (!each)
        return 0;
    return each(MOOR_INIT(moor_check, name, ok, detail), payload);
}
