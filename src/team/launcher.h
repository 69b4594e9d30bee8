/* What mpirun, mpiexec or srun tell a process through its environment. */
#pragma once

#include "base/error.h"

/* Refuses to be one of several processes that were started together and know nothing of each
 * other, unless the user has asked for that. */
bool launcher_check_alone(struct error *error);
/* Keeps the launcher's variables and descriptors from the runners, which are no ranks. */
void launcher_hide(void);
/* For output that the launcher passes on. */
void launcher_suit_output(void);
