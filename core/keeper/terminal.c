/* Making a pseudo-terminal is the one step that a shell cannot do; process/terminal.c does the
 * rest. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "keeper/keeper.h"

enum { TERMINAL_FD = 7 };

int mr_keeper_open_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0 || unlockpt(master) == 0)
        return master;
    close(master);
    return -1;
}

void mr_keeper_pass_terminal(int master)
{
    setenv("MOORAGE_TERMINAL", ptsname(master), 1);
    if (dup2(master, TERMINAL_FD) != master)
        close(master);
}
