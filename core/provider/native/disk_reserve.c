#include "provider/native/disk_reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"
#include "keeper/disk_reserve.h"
#include "keeper/full_disk.h"

/* A disk can also run out of files, and SQLite makes two when it opens a store. */
enum { STORE_FILES = 2, SPARE_FILES = 4 };

static const char *spare_file(const char *home, int number)
{
    return mr_format("%s/reserve/%d", home, number);
}

static int open_reserve(const char *home, int flags)
{
    return *mr_own_fd(
        open(mr_format("%s/reserve/space", home), O_WRONLY | O_CLOEXEC | flags, 0600));
}

static bool has_files_left(const char *home, unsigned count)
{
    struct statvfs disk;
    return statvfs(home, &disk) < 0 || !disk.f_files || disk.f_favail >= count;
}

int mr_home_keep_reserve(const char *home)
{
    if (access(spare_file(home, SPARE_FILES), F_OK) < 0 && has_files_left(home, 8 * SPARE_FILES)) {
        mkdir(mr_format("%s/reserve", home), 0700);
        for (int i = 1; i <= SPARE_FILES; i++)
            mknod(spare_file(home, i), S_IFREG | 0600, 0);
    }
    int reserve = open_reserve(home, O_CREAT);
    mr_reserve_refill(reserve);
    return reserve;
}

bool mr_home_needs_room(const char *home)
{
    MR_SCOPE;
    return mr_reserve_is_needed(open_reserve(home, 0)) ||
           (!has_files_left(home, STORE_FILES) && access(spare_file(home, 1), F_OK) == 0);
}

static int draw_on_reserve(void *home)
{
    MR_SCOPE;
    mr_reserve_draw(open_reserve(home, 0));
    for (int i = SPARE_FILES; i > 0 && !has_files_left(home, STORE_FILES); i--)
        unlink(spare_file(home, i));
    return 0;
}

int mr_home_make_room(const char *home)
{
    if (!mr_home_needs_room(home))
        return 0;
    /* A sandbox that is yet to be stopped for filling the disk would take the new room too. */
    MR_TRY(mr_sleep(2 * (int64_t)MR_DISK_LOOK_MS));
    return mr_offload(draw_on_reserve, (void *)home);
}
