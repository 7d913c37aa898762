#include "keeper/full_disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "keeper/keeper.h"
#include "keeper/lifecycle.h"
#include "keeper/overlay.h"

enum {
    SHARE = 8,            /* the eighth in full_disk.h */
    MARGINS_IN_DISK = 16, /* a disk with less room than its margin is nearly full */
    LEAST_STEPS_IN_MARGIN = 64,
    FASTEST_BYTES_PER_MS = 2 << 20,
    LONGEST_REST_MS = 10000,
    ENTRIES_AT_ONCE = 256, /* so that the keeper goes on answering */
    DEEPEST_FOLDER = 64,
    MOST_DELETED_FILES = 256,
};

/* A disk can run out of either. */
enum { BYTES, FILES, RESOURCE_COUNT };
static const int64_t largest_margin[RESOURCE_COUNT] = {256 << 20, 16384};

typedef struct {
    int64_t margin, room;
    int64_t used, room_then; /* by the last measurement, or the one under way */
    int64_t base_used, base_room;
} disk_resource;

static struct {
    char **folders;
    int overlays;
    disk_resource resources[RESOURCE_COUNT];
    bool has_base;
    int64_t next_look;

    char **next_folder; /* NULL unless a measurement is under way */
    int next_upper;
    DIR *open[DEEPEST_FOLDER];
    int depth;
    ino_t deleted[MOST_DELETED_FILES];
    int deleted_count;
} disk_watch;

static void look_at_disk(void)
{
    struct statvfs disk = {0}; /* what has no size has no margin, and so never runs out */
    fstatvfs(MR_KEEPER_LIFECYCLE_FILE_FD, &disk);
    const uint64_t size[] = {disk.f_blocks * disk.f_frsize, disk.f_files};
    const uint64_t room[] = {disk.f_bavail * disk.f_frsize, disk.f_favail};
    for (int i = 0; i < RESOURCE_COUNT; i++) {
        int64_t margin = (int64_t)(size[i] / MARGINS_IN_DISK);
        disk_watch.resources[i].margin = margin < largest_margin[i] ? margin : largest_margin[i];
        disk_watch.resources[i].room = margin ? (int64_t)(room[i] & INT64_MAX) : 0;
    }
}

/* Whether an amount matters beside this much room. */
static bool is_a_share(const disk_resource *resource, int64_t amount, int64_t room)
{
    return amount > room / SHARE && amount > resource->margin / LEAST_STEPS_IN_MARGIN;
}

static void count_file(uint64_t blocks, uint64_t links)
{
    disk_watch.resources[BYTES].used += (int64_t)(blocks * S_BLKSIZE / links);
    disk_watch.resources[FILES].used += links == 1;
}

static void enter_folder(int parent, const char *name)
{
    if (disk_watch.depth == DEEPEST_FOLDER)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder)
        disk_watch.open[disk_watch.depth++] = folder;
    else if (fd >= 0)
        close(fd);
}

/* A mount is the host's, or else one of the folders in its own right. */
static void count_entry(DIR *folder, const char *name)
{
    struct statx entry;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
        statx(dirfd(folder), name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_TYPE | STATX_NLINK | STATX_BLOCKS, &entry) < 0 ||
        (entry.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return;
    count_file(entry.stx_blocks, S_ISDIR(entry.stx_mode) || !entry.stx_nlink ? 1 : entry.stx_nlink);
    if (S_ISDIR(entry.stx_mode))
        enter_folder(dirfd(folder), name);
}

static bool is_own_overlay(const char *path)
{
    return disk_watch.overlays && mr_is_on_overlay(path);
}

/* Returns whether there was one. */
static bool enter_next_folder(void)
{
    while (*disk_watch.next_folder && is_own_overlay(*disk_watch.next_folder))
        disk_watch.next_folder++;
    if (*disk_watch.next_folder)
        enter_folder(AT_FDCWD, *disk_watch.next_folder++);
    else if (disk_watch.next_upper < disk_watch.overlays)
        enter_folder(MR_KEEPER_FIRST_UPPER_FD + disk_watch.next_upper++, ".");
    else
        return false;
    return true;
}

/* Returns whether all is counted. */
static bool count_some_entries(void)
{
    for (int i = 0; i < ENTRIES_AT_ONCE; i++) {
        DIR *folder = disk_watch.depth ? disk_watch.open[disk_watch.depth - 1] : NULL;
        const struct dirent *entry = folder ? readdir(folder) : NULL;
        if (entry)
            count_entry(folder, entry->d_name);
        else if (folder)
            closedir(disk_watch.open[--disk_watch.depth]);
        else if (!enter_next_folder())
            return true;
    }
    return false;
}

static void count_deleted_file(const struct stat *file)
{
    for (int i = 0; i < disk_watch.deleted_count; i++)
        if (disk_watch.deleted[i] == file->st_ino)
            return;
    if (disk_watch.deleted_count == MOST_DELETED_FILES)
        return;
    disk_watch.deleted[disk_watch.deleted_count++] = file->st_ino;
    count_file((uint64_t)file->st_blocks, 1);
}

/* A file that is deleted keeps its room for as long as a process has it open. */
static void count_deleted_files(pid_t pid)
{
    char path[32 + NAME_MAX];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    struct stat disk, file;
    DIR *fds = fstat(MR_KEEPER_LIFECYCLE_FILE_FD, &disk) == 0 ? opendir(path) : NULL;
    if (!fds)
        return;
    for (const struct dirent *entry; (entry = readdir(fds));) {
        snprintf(path, sizeof path, "/proc/%d/fd/%s", (int)pid, entry->d_name);
        if (stat(path, &file) == 0 && !file.st_nlink &&
            (file.st_dev == disk.st_dev || is_own_overlay(path)))
            count_deleted_file(&file);
    }
    closedir(fds);
}

static void begin_measuring(void)
{
    for (int i = 0; i < RESOURCE_COUNT; i++) {
        disk_resource *resource = &disk_watch.resources[i];
        resource->used = 0;
        resource->room_then = resource->room;
    }
    disk_watch.next_folder = disk_watch.folders;
    disk_watch.next_upper = disk_watch.deleted_count = 0;
    if (disk_watch.has_base) /* before that, no command has run */
        mr_keeper_each_command(count_deleted_files);
}

/* The disk is looked at again, or a sandbox that filled it meanwhile would get a base to match. */
static mr_disk_news finish_measuring(void)
{
    mr_disk_news news = MR_DISK_HAS_ROOM;
    disk_watch.next_folder = NULL;
    look_at_disk();
    for (int i = 0; i < RESOURCE_COUNT; i++) {
        disk_resource *resource = &disk_watch.resources[i];
        bool is_short = resource->room < resource->margin;
        int64_t growth = resource->used - resource->base_used;
        if (!disk_watch.has_base || !is_short || growth < 0) {
            resource->base_used = resource->used;
            resource->base_room = resource->room;
        } else if (is_a_share(resource, growth, resource->base_room)) {
            return MR_DISK_FILLED;
        }
        news = is_short ? MR_DISK_NO_NEWS : news;
    }
    disk_watch.has_base = true;
    return news;
}

void mr_disk_begin(char **folders, int overlays)
{
    disk_watch.overlays = overlays;
    disk_watch.folders = folders;
    look_at_disk();
    begin_measuring();
}

static bool has_room_changed(void)
{
    look_at_disk();
    for (int i = 0; i < RESOURCE_COUNT; i++) {
        disk_resource *resource = &disk_watch.resources[i];
        if (is_a_share(resource, llabs(resource->room - resource->room_then), resource->room_then))
            return true;
    }
    return false;
}

mr_disk_news mr_disk_watch(int64_t now, int64_t *delay)
{
    mr_disk_news news = MR_DISK_NO_NEWS;
    if (!disk_watch.next_folder && now >= disk_watch.next_look && has_room_changed())
        begin_measuring();
    if (disk_watch.next_folder && count_some_entries())
        news = finish_measuring();
    if (!disk_watch.next_folder && now >= disk_watch.next_look) {
        int64_t rest = disk_watch.resources[BYTES].room / FASTEST_BYTES_PER_MS;
        rest = rest < MR_DISK_LOOK_MS ? MR_DISK_LOOK_MS : rest;
        disk_watch.next_look = now + (rest < LONGEST_REST_MS ? rest : LONGEST_REST_MS);
    }
    *delay = disk_watch.next_folder ? 0 : disk_watch.next_look - now;
    return news;
}
