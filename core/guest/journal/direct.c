/* A journal's files through descriptors that the keeper opened inside the sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/journal/journal.h"
#include "io/notify.h"

/* Each is NULL until it is first needed. */
struct mr_journal_files {
    int *output, *inbox, *bell, *alarm, *exit;
    int *supervisor; /* its /proc/PID/stat, which cannot be read once it has gone */
    long pid;
    long long started;
    bool lacks_alarm; /* as the runs of version 1 do */
    bool confirmed;   /* that `output` is the file which the supervisor writes */
};

static struct mr_journal_files *files_of(mr_journal *journal)
{
    MR_WITHIN(journal->scope);
    if (!journal->files)
        journal->files = MR_NEW(struct mr_journal_files);
    return journal->files;
}

/* `*fd` stays NULL if the file is missing or of another `type`. */
static int open_inside(mr_journal *journal, const char *path, int flags, mode_t type, int **fd)
{
    const mr_box *box = &journal->passive;
    int *opened;
    struct stat file;
    int code = box->provider->open(box, path, flags, &opened);
    if (code || *opened < 0 || fstat(*opened, &file) < 0 || (file.st_mode & S_IFMT) != type)
        return code == MOOR_INVALID ? 0 : code;

    int taken = *opened;
    *opened = -1;
    MR_WITHIN(journal->scope);
    *fd = mr_own_fd(taken);
    return 0;
}

static const char *read_start(int fd)
{
    enum { ENOUGH = 1024 };
    char *text = mr_alloc(ENOUGH + 1);
    return pread(fd, text, ENOUGH, 0) > 0 ? text : "";
}

/* `*claimed` says whether any supervisor has written its pid. */
static int find_supervisor(mr_journal *journal, bool *claimed)
{
    const mr_box *box = &journal->passive;
    int *pid_file;
    MR_TRY(box->provider->open(box, mr_format("%s/pid", journal->control), O_RDONLY, &pid_file));
    const char *claim = read_start(*pid_file);
    *claimed = strchr(claim, '\n');
    if (!*claimed)
        return 0;
    char *rest;
    journal->files->pid = strtol(claim, &rest, 10);
    const char *path = mr_format("/proc/%ld/stat", journal->files->pid);
    journal->files->started = strtoll(rest, NULL, 10);
    return open_inside(journal, path, O_RDONLY, S_IFREG, &journal->files->supervisor);
}

static int check_supervisor(mr_journal *journal, bool may_be_starting, bool *alive)
{
    enum { START_TIME_FIELD = 19 }; /* counting from the state, which follows the name */
    struct mr_journal_files *files = journal->files;
    bool claimed = true;
    if (!files->supervisor)
        MR_TRY(find_supervisor(journal, &claimed));
    *alive = !claimed && may_be_starting;

    const char *name_end = files->supervisor ? strrchr(read_start(*files->supervisor), ')') : NULL;
    if (name_end && name_end[1]) {
        mr_list *fields = mr_split(mr_text(name_end + 2), ' ');
        *alive = fields->count > START_TIME_FIELD && !mr_equal(fields->items[0], "Z") &&
                 strtoll(fields->items[START_TIME_FIELD], NULL, 10) == files->started;
    }
    return 0;
}

static int64_t size_of(const int *fd)
{
    struct stat file;
    return fd && fstat(*fd, &file) == 0 ? file.st_size : -1;
}

/* If the supervisor's file cannot be seen now, the next look may show it. */
static bool is_replaced(mr_journal *journal)
{
    struct mr_journal_files *files = journal->files;
    if (files->confirmed || !files->supervisor || journal->output == journal->errors)
        return false;
    const mr_box *box = &journal->passive;
    const char *path = mr_format("/proc/%ld/fd/" MR_JOURNAL_FD, files->pid);
    int *held = NULL;
    struct stat theirs, ours;
    if (box->provider->open(box, path, O_RDONLY, &held) || *held < 0 || fstat(*held, &theirs) < 0 ||
        fstat(*files->output, &ours) < 0)
        return false;
    files->confirmed = theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
    return !files->confirmed;
}

static int read_directly(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                         mr_journal_state *state)
{
    struct mr_journal_files *files = files_of(journal);
    if (!files->output) {
        MR_TRY(open_inside(journal, journal->output, O_RDONLY, S_IFREG, &files->output));
        MR_WITHIN(journal->scope);
        journal->notifies = files->output && mr_notify(*files->output, journal->grown);
    }
    state->size = size_of(files->output);
    if (state->size == offset) {
        bool alive;
        MR_TRY(check_supervisor(journal, offset == 0, &alive));
        state->size = size_of(files->output); /* it may have had some last words */
        state->dead = !alive && state->size == offset;
        if (alive && is_replaced(journal))
            state->size = -1;
    }
    if (state->size <= offset)
        return 0;

    size_t wanted = MR_MIN(limit, (size_t)(state->size - offset));
    ssize_t size = pread(*files->output, mr_buf_reserve(out, wanted), wanted, offset);
    if (size < 0)
        return mr_fail_errno("cannot read the journal");
    mr_buf_resize(out, out->size + (size_t)size);
    return 0;
}

/* A FIFO that is full has nobody reading it. */
static int set_alarm(mr_journal *journal, const char *line)
{
    struct mr_journal_files *files = journal->files;
    if (!files->alarm && !files->lacks_alarm)
        MR_TRY(open_inside(journal, mr_format("%s/alarm", journal->control), O_RDWR, S_IFIFO,
                           &files->alarm));
    files->lacks_alarm = !files->alarm;
    if (files->alarm && write(*files->alarm, line, strlen(line)) < 0 && errno != EAGAIN)
        return mr_fail_errno("cannot set the deadline");
    return 0;
}

static int write_directly(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                          int64_t *inbox_size)
{
    struct mr_journal_files *files = files_of(journal);
    if (!files->inbox)
        MR_TRY(open_inside(journal, mr_format("%s/inbox", journal->control), O_WRONLY, S_IFREG,
                           &files->inbox));
    if (!files->bell)
        MR_TRY(open_inside(journal, mr_format("%s/bell", journal->control), O_RDWR, S_IFIFO,
                           &files->bell));
    *inbox_size = files->bell ? size_of(files->inbox) : -1;
    if (*inbox_size < offset)
        return 0;
    if (*alarm)
        MR_TRY(set_alarm(journal, alarm));
    const mr_box *box = &journal->box;
    if (box->provider->resume && offset + (int64_t)data.size > *inbox_size)
        MR_TRY(box->provider->resume(box));

    for (size_t done = 0; done < data.size;) {
        ssize_t size =
            pwrite(*files->inbox, data.data + done, data.size - done, offset + (off_t)done);
        if (size < 0)
            return mr_fail_errno("cannot write to the inbox");
        done += (size_t)size;
    }
    /* A bell that is too full to take this will wake the feeder anyway. */
    return write(*files->bell, "\n", 1) < 0 && errno != EAGAIN ? mr_fail_errno("cannot ring") : 0;
}

static int has_exited_directly(mr_journal *journal, bool *exited)
{
    struct mr_journal_files *files = files_of(journal);
    if (!files->exit)
        MR_TRY(open_inside(journal, mr_format("%s/exit", journal->control), O_RDONLY, S_IFREG,
                           &files->exit));
    *exited = size_of(files->exit) != 0;
    return 0;
}

const mr_journal_access mr_direct_access = {read_directly, write_directly, has_exited_directly};
