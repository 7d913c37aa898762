#include "keeper/builtins.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/wire.h"

enum { BUILTIN_MOST_WORDS = 6, DEEPEST_LISTING = 64 };

typedef struct {
    const char *const *args;
    const char *input;
    size_t input_size;
    FILE *out;
} builtin_call;

static int done_or_declined(bool is_done)
{
    return is_done ? 0 : MR_BUILTIN_DECLINED;
}

/* A missing file is the one failure that is common enough to answer here. */
static int missing_or_declined(const builtin_call *call)
{
    if (errno != ENOENT)
        return MR_BUILTIN_DECLINED;
    fprintf(call->out, "%s: No such file or directory\n", call->args[0]);
    return 1;
}

/* As sandbox/files/listing.c reads it. `shown` is the path to print for the entry `name`. */
static bool print_file_record(FILE *out, int folder, const char *name, const char *shown,
                              const struct stat *file)
{
    char target[PATH_MAX];
    ssize_t size = S_ISLNK(file->st_mode) ? readlinkat(folder, name, target, sizeof target) : 0;
    if (size < 0)
        return false;
    fprintf(out, "%x %lld %lld %s//\n", (unsigned)file->st_mode, (long long)file->st_size,
            (long long)file->st_mtime, shown);
    if (S_ISLNK(file->st_mode))
        fprintf(out, "%.*s\n%c", (int)size, target, '\0');
    return true;
}

static int builtin_stat(const builtin_call *call)
{
    const char *path = call->args[0];
    struct stat file;
    if (fstatat(AT_FDCWD, path, &file, *call->args[1] ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return missing_or_declined(call);
    return done_or_declined(print_file_record(call->out, AT_FDCWD, path, "", &file));
}

static int builtin_exists(const builtin_call *call)
{
    struct stat file;
    if (lstat(call->args[0], &file) == 0)
        fputs("y\n", call->out);
    return 0;
}

typedef struct {
    FILE *out;
    bool is_recursive;
    char path[PATH_MAX]; /* of the entry in hand */
} builtin_listing;

static bool list_folder(builtin_listing *listing, int fd, int depth);

/* An entry that has gone meanwhile is no failure. */
static bool list_entry(builtin_listing *listing, int folder, const char *name, int depth)
{
    struct stat file;
    if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
        !print_file_record(listing->out, folder, name, listing->path, &file))
        return errno == ENOENT;
    if (!listing->is_recursive || !S_ISDIR(file.st_mode))
        return true;
    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return inner < 0 ? errno == ENOENT : list_folder(listing, inner, depth + 1);
}

static bool list_entries(builtin_listing *listing, DIR *folder, int depth)
{
    size_t start = strlen(listing->path), room = sizeof listing->path - start;
    for (const struct dirent *entry; errno = 0, entry = readdir(folder);) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        if ((size_t)snprintf(listing->path + start, room, "/%s", name) >= room ||
            !list_entry(listing, dirfd(folder), name, depth) ||
            ftell(listing->out) > MR_WIRE_MAX_SIZE)
            return false;
    }
    return errno == 0;
}

/* It closes `fd`. */
static bool list_folder(builtin_listing *listing, int fd, int depth)
{
    DIR *folder = depth < DEEPEST_LISTING ? fdopendir(fd) : NULL;
    if (!folder) {
        close(fd);
        return false;
    }
    bool is_whole = list_entries(listing, folder, depth);
    closedir(folder);
    return is_whole;
}

/* The script enters the folder, which takes more than the right to read it. */
static int builtin_list(const builtin_call *call)
{
    builtin_listing listing = {call->out, *call->args[1], "."};
    int fd = access(call->args[0], X_OK) < 0
                 ? -1
                 : open(call->args[0], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? missing_or_declined(call) : done_or_declined(list_folder(&listing, fd, 0));
}

/* Makes the missing folders that lead to the last name in an absolute path. */
static bool make_parents(const char *path)
{
    char folder[PATH_MAX];
    if ((size_t)snprintf(folder, sizeof folder, "%s", path) >= sizeof folder)
        return false;
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(folder, F_OK) < 0 && mkdir(folder, ACCESSPERMS) < 0)
            return false;
    }
    return true;
}

/* Whether nothing has this name, and its folder is now there. */
static bool prepare_new_name(const char *path)
{
    struct stat file;
    return lstat(path, &file) < 0 && errno == ENOENT && make_parents(path);
}

/* A write past the limit on a file's size would kill the worker. */
static bool write_input(int fd, const builtin_call *call)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && call->input_size <= limit.rlim_cur &&
           write(fd, call->input, call->input_size) == (ssize_t)call->input_size;
}

static bool fill_temporary(int fd, const builtin_call *call, mode_t mode)
{
    const char *seconds = call->args[4];
    struct timespec time = {.tv_sec = (time_t)strtoll(seconds, NULL, 10)};
    bool is_filled = write_input(fd, call) && fchmod(fd, mode) == 0 &&
                     (!*seconds || futimens(fd, (struct timespec[]){time, time}) == 0);
    return close(fd) == 0 && is_filled;
}

static bool replace_by_input(const builtin_call *call, mode_t mode)
{
    const char *path = call->args[0], *leaf = strrchr(path, '/') + 1;
    char temporary[PATH_MAX];
    if ((size_t)snprintf(temporary, sizeof temporary, "%.*s.moorage-%s", (int)(leaf - path), path,
                         call->args[1]) >= sizeof temporary)
        return false;
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (fill_temporary(fd, call, mode) && rename(temporary, path) == 0)
        return true;
    unlink(temporary);
    return false;
}

static int builtin_write(const builtin_call *call)
{
    const char *path = call->args[0], *mode = call->args[3];
    if (path[strlen(path) - 1] == '/' || strtoull(call->args[2], NULL, 10) != call->input_size)
        return MR_BUILTIN_DECLINED;
    struct stat old;
    bool is_new = lstat(path, &old) < 0;
    if (is_new ? !prepare_new_name(path) : !S_ISREG(old.st_mode) || access(path, W_OK) < 0)
        return MR_BUILTIN_DECLINED;
    mode_t usual = is_new ? 0644 : old.st_mode & ALLPERMS;
    return done_or_declined(replace_by_input(call, *mode ? (mode_t)strtoul(mode, NULL, 8) : usual));
}

/* Versions of `chmod` differ over a folder's setgid bit, so a mode is left to the sandbox's own. */
static int builtin_mkdir(const builtin_call *call)
{
    const char *path = call->args[0];
    struct stat file;
    if (strcmp(call->args[1], "0") != 0)
        return MR_BUILTIN_DECLINED;
    if (stat(path, &file) == 0)
        return done_or_declined(S_ISDIR(file.st_mode));
    return done_or_declined(prepare_new_name(path) && mkdir(path, ACCESSPERMS) == 0);
}

static int builtin_move(const builtin_call *call)
{
    const char *from = call->args[0], *to = call->args[1];
    struct stat file;
    if (lstat(from, &file) < 0)
        return missing_or_declined(call);
    return done_or_declined(*to == '/' && prepare_new_name(to) && rename(from, to) == 0);
}

static int builtin_remove(const builtin_call *call)
{
    return remove(call->args[0]) == 0 ? 0 : missing_or_declined(call);
}

/* At its limit of processes, the script's failure to start tells the host that nothing can. */
static bool can_fork(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0 && waitpid(child, NULL, 0) == child;
}

/* A racing host may have made it already. */
static bool make_node(int folder, const char *name, mode_t type)
{
    return mknodat(folder, name, type | 0600, 0) == 0 || errno == EEXIST;
}

static bool record_spec(int control, const builtin_call *call)
{
    int fd = openat(control, "spec.new", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_first = fd >= 0 && write_input(fd, call) &&
                    (strcmp(call->args[3], "open") == 0 || make_node(control, "eof", S_IFREG)) &&
                    linkat(control, "spec.new", control, "spec", 0) == 0;
    unlinkat(control, "spec.new", 0);
    return fd >= 0 && close(fd) == 0 && is_first;
}

/* Only the claim of an id that is new. */
static int builtin_claim(const builtin_call *call)
{
    const char *folder = call->args[0], *journal = call->args[1], *errors = call->args[2];
    if (access(journal, F_OK) == 0 || !can_fork() || mkdir(folder, 0700) < 0)
        return MR_BUILTIN_DECLINED;
    int control = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (control < 0)
        return MR_BUILTIN_DECLINED;
    bool is_made = record_spec(control, call) && make_node(control, "bell", S_IFIFO) &&
                   make_node(control, "stderr", S_IFIFO) && make_node(control, "alarm", S_IFIFO) &&
                   make_node(control, "inbox", S_IFREG) && make_node(control, "exit", S_IFREG) &&
                   make_node(control, journal, S_IFREG) && make_node(control, errors, S_IFREG);
    close(control);
    fputs("first\n", call->out);
    return done_or_declined(is_made);
}

static const struct {
    const char *name;
    size_t args;
    int (*run)(const builtin_call *call);
} builtins[] = {
    {"stat", 2, builtin_stat},     {"exists", 1, builtin_exists}, {"list", 2, builtin_list},
    {"write", 5, builtin_write},   {"mkdir", 2, builtin_mkdir},   {"move", 2, builtin_move},
    {"remove", 2, builtin_remove}, {"claim", 4, builtin_claim},
};

int mr_builtin_run(const char *request, size_t size, size_t count, FILE *out)
{
    const char *words[BUILTIN_MOST_WORDS], *end = request + size;
    if (count < 2 || count > BUILTIN_MOST_WORDS)
        return MR_BUILTIN_DECLINED;
    for (size_t i = 0; i < count; i++) {
        const char *nul = memchr(request, '\0', (size_t)(end - request));
        if (!nul)
            return MR_BUILTIN_DECLINED;
        words[i] = request;
        request = nul + 1;
    }
    builtin_call call = {words + 1, request, (size_t)(end - request), out};
    for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++)
        if (strcmp(words[0], builtins[i].name) == 0 && count == builtins[i].args + 1 &&
            *words[1] == '/')
            return builtins[i].run(&call);
    return MR_BUILTIN_DECLINED;
}
