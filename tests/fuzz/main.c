/* libFuzzer's entry points. $FUZZ_TARGET picks the target; without it, their names are printed. */
#include <semaphore.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"
#include "io/task.h"

typedef struct {
    const char *name; /* of its folder in inputs/ too */
    void (*run)(mr_bytes input);
    bool needs_task;
} fuzz_target;

static const fuzz_target targets[] = {
    {"json", fuzz_json},
    {"typed", fuzz_typed},
    {"text", fuzz_text},
    {"globs", fuzz_globs},
    {"kubeconfig", fuzz_kubeconfig, true},
    {"image", fuzz_image},
    {"lines", fuzz_lines},
    {"events", fuzz_events},
    {"http", fuzz_http},
    {"websocket", fuzz_websocket, true},
    {"docker", fuzz_docker},
    {"connect", fuzz_connect},
    {"marks", fuzz_marks, true},
    {"records", fuzz_records},
    {"acp", fuzz_acp},
    {"mcp-server", fuzz_mcp_server, true},
    {"acp-server", fuzz_acp_server, true},
    {"hosts", fuzz_hosts},
    {"keeper", fuzz_keeper, true},
    {"gateway", fuzz_gateway},
    {"proxy", fuzz_proxy},
    {"git", fuzz_git},
    {"listing", fuzz_listing},
    {"tar-names", fuzz_tar_names, true},
};

static const fuzz_target *target;
static mr_bytes current;
static mr_loop *loop;
static sem_t task_ended;

static int run_target(void *unused)
{
    (void)unused;
    target->run((mr_bytes){mr_memdup(current.data, current.size), current.size});
    return 0;
}

static void end_task(void *unused, const mr_failure *failure)
{
    (void)unused;
    REQUIRE(!failure);
    sem_post(&task_ended);
}

static void start_task(mr_action *action)
{
    REQUIRE(mr_task_start(run_target, action, end_task));
}

static int start_loop(void *unused)
{
    (void)unused;
    return mr_loop_start(&loop);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; i < MR_COUNT(targets); i++) {
        if (!name)
            puts(targets[i].name);
        else if (mr_equal(name, targets[i].name))
            target = &targets[i];
    }
    if (!target && name)
        fprintf(stderr, "there is no fuzz target called %s\n", name);
    if (!target)
        exit(name ? 2 : 0);
    REQUIRE(sodium_init() >= 0 && sem_init(&task_ended, 0, 0) == 0);
    REQUIRE(!target->needs_task || mr_enter(start_loop, NULL, NULL) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static mr_action start = {.run = start_task};
    current = (mr_bytes){data, size};
    if (!target->needs_task) {
        REQUIRE(mr_enter(run_target, NULL, NULL) == 0);
        return 0;
    }
    mr_loop_post(loop, &start);
    while (sem_wait(&task_ended) < 0) /* libFuzzer's timer interrupts it */
        continue;
    return 0;
}
