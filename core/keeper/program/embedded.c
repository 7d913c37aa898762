/* The keeper's program, carried in the library and run from memory. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "keeper/keeper.h"

__asm__(
    ".pushsection .rodata\n"
    "mr_keeper_start: .incbin \"" MR_KEEPER_FILE
    "\"\n"
    "mr_keeper_end:\n"
    ".popsection");

extern const char mr_keeper_start[] __attribute__((visibility("hidden")));
extern const char mr_keeper_end[] __attribute__((visibility("hidden")));

int mr_keeper_image(void)
{
    ssize_t size = (ssize_t)((unsigned long)mr_keeper_end - (unsigned long)mr_keeper_start);
    int fd = memfd_create(MR_KEEPER_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (write(fd, mr_keeper_start, (size_t)size) == size &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0))
        return fd;
    int problem = errno;
    close(fd);
    errno = problem;
    return -1;
}
