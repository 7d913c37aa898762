#include "keeper/disk_reserve.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { RESERVE_PIECES = 8, LARGEST_PIECE = 2 << 20, PIECES_OF_A_SMALL_DISK = 256 };

typedef struct {
    int64_t size, piece, room; /* its own, and what is free on the disk */
} reserve_facts;

static bool examine_reserve(int reserve, reserve_facts *facts)
{
    struct stat file;
    struct statvfs disk;
    if (fstat(reserve, &file) < 0 || !S_ISREG(file.st_mode) || fstatvfs(reserve, &disk) < 0)
        return false;
    int64_t piece = (int64_t)(disk.f_blocks / PIECES_OF_A_SMALL_DISK * disk.f_frsize);
    *facts = (reserve_facts){file.st_size, piece < LARGEST_PIECE ? piece : LARGEST_PIECE,
                             (int64_t)(disk.f_bavail * disk.f_frsize)};
    return true;
}

void mr_reserve_refill(int reserve)
{
    reserve_facts facts;
    if (!examine_reserve(reserve, &facts))
        return;
    int64_t whole = facts.piece * RESERVE_PIECES;
    if (facts.size < whole && facts.room > 4 * whole)
        posix_fallocate(reserve, 0, whole);
}

bool mr_reserve_is_needed(int reserve)
{
    reserve_facts facts;
    return examine_reserve(reserve, &facts) && facts.size && facts.room < facts.piece / 2;
}

void mr_reserve_draw(int reserve)
{
    reserve_facts facts;
    if (!mr_reserve_is_needed(reserve) || !examine_reserve(reserve, &facts))
        return;
    /* Some file systems hand out freed blocks only once their own journal has them. */
    if (ftruncate(reserve, facts.size > facts.piece ? facts.size - facts.piece : 0) == 0)
        fsync(reserve);
}
