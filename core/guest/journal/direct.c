/* A journal's files through descriptors that the keeper opened inside the sandbox. */
#include "guest/journal/direct.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "io/notify.h"
#include "keeper/proc_stat.h"

enum { LARGEST_LOADED = 1 << 20 };

static const char *control_file(const mr_journal *journal, const char *name)
{
    return mr_format("%s/%s", journal->control, name);
}

/* `*fd` is NULL if the file is missing or of another `type`. */
static int open_inside(const mr_box *box, const char *path, int flags, mode_t type, int **fd)
{
    struct stat file;
    int code = box->provider->open(box, path, flags, fd);
    if (code || **fd < 0 || fstat(**fd, &file) < 0 || (file.st_mode & S_IFMT) != type)
        *fd = NULL;
    return code == MOOR_INVALID ? 0 : code;
}

/* The same, but once, and for as long as the journal lasts. */
static int keep_open(mr_journal *journal, const char *path, int flags, mode_t type, int **kept)
{
    int *fd = NULL;
    if (!*kept)
        MR_TRY(open_inside(&journal->passive, path, flags, type, &fd));
    if (fd) {
        MR_WITHIN(journal->scope);
        *kept = mr_own_fd(-1);
        **kept = *fd;
        *fd = -1;
    }
    return 0;
}

static int64_t size_of(const int *fd)
{
    struct stat file;
    return fd && fstat(*fd, &file) == 0 ? file.st_size : -1;
}

static const char *text_of(const int *fd)
{
    int64_t size = size_of(fd);
    if (size < 0 || size > LARGEST_LOADED)
        return NULL;
    char *text = mr_alloc((size_t)size + 1);
    return pread(*fd, text, (size_t)size, 0) < 0 ? NULL : text;
}

static int write_at(const int *fd, mr_bytes data, int64_t offset, const char *what)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t size = pwrite(*fd, data.data + done, data.size - done, offset + (off_t)done);
        if (size < 0)
            return mr_fail_errno("cannot write to %s", what);
        done += (size_t)size;
    }
    return 0;
}

int mr_direct_size(const mr_journal *journal, const char *path, int64_t *size)
{
    int *fd;
    MR_TRY(open_inside(&journal->passive, path, O_RDONLY, S_IFREG, &fd));
    *size = size_of(fd);
    return 0;
}

int mr_direct_load(const mr_journal *journal, const char *name, const char **text)
{
    int *fd;
    MR_TRY(open_inside(&journal->box, control_file(journal, name), O_RDONLY, S_IFREG, &fd));
    *text = text_of(fd);
    return 0;
}

int mr_direct_store(const mr_journal *journal, const char *name, mr_bytes data, bool *done)
{
    int *fd, flags = O_WRONLY | O_CREAT | O_EXCL;
    MR_TRY(open_inside(&journal->box, control_file(journal, name), flags, S_IFREG, &fd));
    *done = fd != NULL;
    return fd ? write_at(fd, data, 0, name) : 0;
}

/* `*claimed` says whether any supervisor has written its pid. */
static int find_supervisor(mr_journal *journal, bool *claimed)
{
    mr_journal_files *files = &journal->files;
    int *fd;
    MR_TRY(open_inside(&journal->passive, control_file(journal, "pid"), O_RDONLY, S_IFREG, &fd));
    const char *claim = text_of(fd);
    *claimed = claim && strchr(claim, '\n');
    if (!*claimed)
        return 0;
    char *rest;
    files->pid = strtol(claim, &rest, 10);
    files->started = strtoll(rest, NULL, 10);
    const char *path = mr_format("/proc/%ld/stat", files->pid);
    return keep_open(journal, path, O_RDONLY, S_IFREG, &files->supervisor);
}

int mr_direct_life(mr_journal *journal, const char **life)
{
    mr_journal_files *files = &journal->files;
    bool claimed = true;
    if (!files->supervisor)
        MR_TRY(find_supervisor(journal, &claimed));
    mr_proc_stat process;
    bool lives = files->supervisor && mr_proc_stat_read(*files->supervisor, &process) &&
                 process.state != 'Z' && process.fields[MR_PROC_STARTED] == files->started;
    *life = lives ? "alive" : claimed ? "dead" : "new";
    return 0;
}

/* If the supervisor's file cannot be seen now, the next look may show it. */
static bool is_replaced(mr_journal *journal)
{
    mr_journal_files *files = &journal->files;
    if (files->confirmed || !files->supervisor)
        return false;
    const char *path = mr_format("/proc/%ld/fd/5", files->pid); /* see supervisor.sh */
    int *held;
    struct stat theirs, ours;
    if (open_inside(&journal->passive, path, O_RDONLY, S_IFREG, &held) || !held ||
        fstat(*held, &theirs) < 0 || fstat(*files->output, &ours) < 0)
        return false;
    files->confirmed = theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
    return !files->confirmed;
}

static int read_directly(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                         mr_journal_state *state)
{
    mr_journal_files *files = &journal->files;
    if (!files->output) {
        MR_TRY(keep_open(journal, journal->output, O_RDONLY, S_IFREG, &files->output));
        MR_WITHIN(journal->scope);
        journal->notifies = files->output && mr_notify(*files->output, journal->grown);
    }
    state->size = size_of(files->output);
    if (state->size == offset && journal->output != journal->errors) {
        const char *life;
        MR_TRY(mr_direct_life(journal, &life));
        bool alive = mr_equal(life, "alive") || (mr_equal(life, "new") && offset == 0);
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
    mr_journal_files *files = &journal->files;
    if (!files->lacks_alarm)
        MR_TRY(keep_open(journal, control_file(journal, "alarm"), O_RDWR, S_IFIFO, &files->alarm));
    files->lacks_alarm = !files->alarm;
    if (files->alarm && write(*files->alarm, line, strlen(line)) < 0 && errno != EAGAIN)
        return mr_fail_errno("cannot set the deadline");
    return 0;
}

/*
 * A bell that is too full to take a ring will wake the feeder anyway. Its last ring must then ask
 * for all that is new, so only a silent bell is told of a single line.
 */
static int ring_bell(const int *bell, const char *ring)
{
    int unheard = 1;
    ioctl(*bell, FIONREAD, &unheard);
    const char *line = mr_format("%s\n", unheard ? "" : ring);
    return write(*bell, line, strlen(line)) < 0 && errno != EAGAIN ? mr_fail_errno("cannot ring")
                                                                   : 0;
}

static int write_directly(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                          int64_t *inbox_size)
{
    mr_journal_files *files = &journal->files;
    MR_TRY(keep_open(journal, control_file(journal, "inbox"), O_WRONLY, S_IFREG, &files->inbox));
    MR_TRY(keep_open(journal, control_file(journal, "bell"), O_RDWR, S_IFIFO, &files->bell));
    *inbox_size = files->bell ? size_of(files->inbox) : -1;
    if (*inbox_size < offset)
        return 0;
    if (*alarm)
        MR_TRY(set_alarm(journal, alarm));
    const mr_box *box = &journal->box;
    if (box->provider->wake && offset + (int64_t)data.size > *inbox_size)
        MR_TRY(box->provider->wake(box));
    MR_TRY(write_at(files->inbox, data, offset, "the inbox"));
    return ring_bell(files->bell, *inbox_size == offset ? mr_journal_ring(offset, data) : "");
}

static int has_exited_directly(mr_journal *journal, bool *exited)
{
    mr_journal_files *files = &journal->files;
    MR_TRY(keep_open(journal, control_file(journal, "exit"), O_RDONLY, S_IFREG, &files->exit));
    *exited = size_of(files->exit) != 0;
    return 0;
}

static int await_exit_directly(mr_journal *journal)
{
    mr_signal written = {0};
    MR_SCOPE;
    int *code;
    MR_TRY(open_inside(&journal->passive, control_file(journal, "exit"), O_RDONLY, S_IFREG, &code));
    if (code && mr_notify(*code, &written))
        while (size_of(code) == 0)
            MR_TRY(mr_signal_wait(&written, MR_NEVER));
    return 0;
}

int mr_direct_append(mr_journal *journal, mr_bytes data, bool *done)
{
    mr_journal_files *files = &journal->files;
    const char *life = NULL, *eof = NULL;
    bool exited = false;
    int *inbox, flags = O_WRONLY | O_APPEND;
    MR_TRY(mr_direct_load(journal, "eof", &eof));
    MR_TRY(has_exited_directly(journal, &exited));
    MR_TRY(mr_direct_life(journal, &life));
    MR_TRY(keep_open(journal, control_file(journal, "bell"), O_RDWR, S_IFIFO, &files->bell));
    MR_TRY(open_inside(&journal->passive, control_file(journal, "inbox"), flags, S_IFREG, &inbox));
    *done = !eof && !exited && !mr_equal(life, "dead") && files->bell && inbox;
    if (!*done)
        return 0;

    /* O_APPEND overrides the offset. If another writer came between, the line's offset is not
     * known. */
    int64_t offset = size_of(inbox);
    MR_TRY(write_at(inbox, data, offset, "the inbox"));
    bool is_last = size_of(inbox) == offset + (int64_t)data.size;
    return ring_bell(files->bell, is_last ? mr_journal_ring(offset, data) : "");
}

const mr_journal_access mr_direct_access = {read_directly, write_directly, has_exited_directly,
                                            await_exit_directly};
