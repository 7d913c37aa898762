/*
 * Pausing by signals, which unlike a cgroup's freezer needs no privilege. Parents stop before their
 * children and go on after them, so that a shell never sees its job stop.
 */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "keeper/lifecycle.h"
#include "keeper/overlay.h"
#include "keeper/proc_stat.h"

typedef struct {
    pid_t pid, parent, session;
    char state;
    int64_t ticks; /* of processor time, with that of the children that it has reaped */
} process_facts;

typedef struct {
    process_facts *each;
    size_t count, capacity;
} process_table;

/* Those that we stopped, in order. One that was stopped already stays so when we go on. */
static process_table frozen;

static bool add_process(process_table *table, const process_facts *process)
{
    if (table->count == table->capacity) {
        size_t capacity = table->capacity * 2 + 64;
        process_facts *each = realloc(table->each, capacity * sizeof *each);
        if (!each)
            return false;
        table->each = each;
        table->capacity = capacity;
    }
    table->each[table->count++] = *process;
    return true;
}

/* /proc lists them by pid. The caller frees `each`. */
static process_table read_processes(void)
{
    process_table table = {0};
    DIR *proc = opendir("/proc");
    mr_proc_stat stat;
    for (pid_t pid; proc && (pid = mr_proc_next(proc, &stat));) {
        process_facts process = {.pid = pid,
                                 .state = stat.state,
                                 .parent = (pid_t)stat.fields[MR_PROC_PARENT],
                                 .session = (pid_t)stat.fields[MR_PROC_SESSION]};
        for (int i = 0; i < 4; i++)
            process.ticks += stat.fields[MR_PROC_USER_TIME + i];
        add_process(&table, &process);
    }
    if (proc)
        closedir(proc);
    return table;
}

static int compare_pids(const void *pid, const void *process)
{
    return *(const pid_t *)pid - ((const process_facts *)process)->pid;
}

static const process_facts *find_parent(const process_table *table, const process_facts *process)
{
    return bsearch(&process->parent, table->each, table->count, sizeof *process, compare_pids);
}

/* Workers are in the keeper's session, which no command can join. */
static bool is_command(const process_table *table, const process_facts *process)
{
    if (!process || process->session == getsid(0))
        return false;
    pid_t keeper = getpid();
    /* The table was not read in an instant, so it may hold a loop. */
    for (size_t depth = 0; process && depth < table->count; depth++) {
        if (process->parent == keeper)
            return true;
        process = find_parent(table, process);
    }
    return false;
}

static bool stands_still(const process_facts *process)
{
    return strchr("TtZ", process->state);
}

static bool was_signalled(pid_t pid)
{
    for (size_t i = 0; i < frozen.count; i++)
        if (frozen.each[i].pid == pid)
            return true;
    return false;
}

/* Stops the next generation, or without `patience` all that is left. Returns whether all is done.
 */
static bool freeze_some(bool patience)
{
    process_table table = read_processes();
    bool done = true;
    for (size_t i = 0; i < table.count; i++) {
        const process_facts *process = &table.each[i], *parent = find_parent(&table, process);
        if (stands_still(process) || !is_command(&table, process))
            continue;
        bool is_new = !was_signalled(process->pid);
        done &= !patience && !is_new;
        if (patience && is_command(&table, parent) && !stands_still(parent))
            continue;
        if (!is_new || add_process(&frozen, process))
            kill(process->pid, SIGSTOP);
    }
    free(table.each);
    return done;
}

void mr_keeper_freeze(void)
{
    /* A process that waits for the disk, or in vfork(), may be long in stopping. */
    enum { PATIENT_ROUNDS = 100, ROUNDS = 200 };
    for (int round = 0; round < ROUNDS && !freeze_some(round < PATIENT_ROUNDS); round++)
        usleep(1000);
    mr_copy_up_hold(true);
}

void mr_keeper_thaw(void)
{
    mr_copy_up_hold(false);
    while (frozen.count)
        kill(frozen.each[--frozen.count].pid, SIGCONT);
}

static bool is_dying(const process_table *killed)
{
    process_table table = read_processes();
    bool any = false;
    for (size_t i = 0; i < killed->count && table.count && !any; i++) {
        const process_facts *process =
            bsearch(&killed->each[i].pid, table.each, table.count, sizeof *process, compare_pids);
        any = process && process->state != 'Z';
    }
    free(table.each);
    return any;
}

/* Frozen first, none can fork out of reach. One that is killed may still finish a write. */
void mr_keeper_end_commands(void)
{
    enum { ROUNDS = 1000 };
    mr_keeper_freeze();
    process_table table = read_processes(), killed = {0};
    for (size_t i = 0; i < table.count; i++)
        if (is_command(&table, &table.each[i]) && kill(table.each[i].pid, SIGKILL) == 0)
            add_process(&killed, &table.each[i]);
    frozen.count = 0;
    for (int round = 0; round < ROUNDS && killed.count && is_dying(&killed); round++)
        usleep(1000);
    free(table.each);
    free(killed.each);
}

void mr_keeper_each_command(void (*visit)(pid_t pid))
{
    process_table table = read_processes();
    for (size_t i = 0; i < table.count; i++)
        if (is_command(&table, &table.each[i]))
            visit(table.each[i].pid);
    free(table.each);
}

int64_t mr_keeper_cpu_time(void)
{
    process_table table = read_processes();
    int64_t ticks = 0;
    for (size_t i = 0; i < table.count; i++)
        if (is_command(&table, &table.each[i]))
            ticks += table.each[i].ticks;
    free(table.each);
    return ticks * 1000 / sysconf(_SC_CLK_TCK);
}
