/* A Go module cannot ship a program, so the one that it is linked into doubles as the keeper. */
#include "keeper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The linker's name for the start of the program or shared library that holds this file. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static bool is_in_the_program(void)
{
    return (unsigned long)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
}

int mr_keeper_image(void)
{
    /* Starting the program that merely loaded us would run its own main(). */
    if (!is_in_the_program()) {
        errno = ENOEXEC;
        return -1;
    }
    return open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
}

/* glibc gives constructors the arguments of main(). This one goes first, before Go starts. */
__attribute__((constructor(101))) static void become_keeper(int argc, char **argv)
{
    if (argc < 1 || !mr_keeper_is_named(argv[0]))
        return;
    /* The keeper runs what it is told to, and whoever starts a program chooses its argv[0]. */
    if (getauxval(AT_SECURE)) {
        errno = EPERM;
        _exit(mr_keeper_complain("a program with setuid or capabilities needs $MOORAGE_KEEPER"));
    }
    _exit(mr_keeper_main(argc, argv));
}
