/* The provider checks for pauses and the time to live. Each holds a provider to what it declares.
 */
#include "api/checks/provider.h"

#include "sandbox/sandbox.h"

static int expect_status(const mr_trial *trial, moor_sandbox_status wanted)
{
    moor_sandbox_info info = {0};
    MR_TRY(mr_sandbox_describe(trial->client, &trial->sandbox, &info));
    MR_EXPECT(info.status == wanted, "its status is %s, not %s",
              mr_enum_name(&mr_sandbox_status_type, (int)info.status),
              mr_enum_name(&mr_sandbox_status_type, (int)wanted));
    return 0;
}

int mr_check_pause(void *arg)
{
    const mr_trial *trial = arg;
    MR_TRY(expect_status(trial, MOOR_SANDBOX_STATUS_RUNNING));
    if (!trial->provider->pause) {
        MR_EXPECT(mr_sandbox_pause(trial->loaded) == MOOR_UNSUPPORTED, "a pause was not refused");
        return 0;
    }
    MR_TRY(mr_trial_expect(trial, "sleep 600 >/dev/null 2>&1 & echo $! >sleeper", ""));
    for (int i = 0; i < 2; i++) {
        MR_TRY(mr_sandbox_pause(trial->loaded));
        MR_TRY(expect_status(trial, MOOR_SANDBOX_STATUS_PAUSED));
    }
    MR_TRY(mr_trial_expect(trial, "kill \"$(cat sleeper)\" && rm sleeper", ""));
    MR_TRY(expect_status(trial, MOOR_SANDBOX_STATUS_RUNNING));
    return mr_sandbox_resume(trial->loaded);
}

int mr_check_time_to_live(void *trial)
{
    enum { FIRST_TTL = 600, LONGER_TTL = 1200 };
    mr_trial mortal = *(mr_trial *)trial;
    mortal.options.ttl = FIRST_TTL;
    int code = mr_client_create_sandbox(mortal.client, &mortal.options, &mortal.sandbox);
    if (code)
        return code == MOOR_UNSUPPORTED && !(mortal.provider->honours & MR_HONOURS_TTL) ? 0 : code;
    MR_SCOPE;
    mr_defer(mr_trial_release, &mortal);
    MR_TRY(mr_sandbox_load(mortal.client, mortal.sandbox.id, &mortal.loaded));
    moor_sandbox_info info = {0};
    MR_TRY(mr_sandbox_extend(mortal.loaded, LONGER_TTL, &info));
    MR_TRY(mr_sandbox_extend(mortal.loaded, 1, &info));
    MR_EXPECT(info.expires > mr_wall_time() + (int64_t)FIRST_TTL * 1000,
              "its end was not put off, or was brought nearer again");
    return 0;
}
