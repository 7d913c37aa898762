/*
 * The reserve is a file in the home that only takes up room. It is given up piece by piece when the
 * disk is full, so that the store still works. Hosts and keepers both draw on it.
 */
#ifndef MR_KEEPER_DISK_RESERVE_H
#define MR_KEEPER_DISK_RESERVE_H

#include <stdbool.h>

/* Makes it whole, if the disk can spare that. */
void mr_reserve_refill(int reserve);

/* Whether the disk has next to no room, and a piece is left. */
bool mr_reserve_is_needed(int reserve);

/* Gives up a piece, if one is needed. */
void mr_reserve_draw(int reserve);

#endif
