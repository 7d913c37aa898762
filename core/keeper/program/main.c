#include "keeper/keeper.h"

int main(int argc, char **argv)
{
    return mr_keeper_main(argc, argv);
}
