/* Writes a point onto a new board. */
#pragma once

#include "runner/run_shm.h"

struct shared_board {
    struct board *board;
    int fd;
};

/* With no point, the board asks for the inventory. Workers are numbered through the jobs in order.
 */
bool board_create(struct shared_board *file, const struct point *point, uint32_t run_index,
                  struct error *error);
void board_destroy(struct shared_board *file);
