/* What mpirun, mpiexec or srun tell a process through its environment. */
#pragma once

#include "base/error.h"

/* Refuses to be one of several processes that were started together and know nothing of each
 * other, unless the user has asked for that. */
bool launcher_check_alone(struct error *error);
/* Keeps the launcher's variables from the runners, which are no ranks. */
void launcher_hide(void);
/* Keeps MPI's descriptors from them too, and suits the output to being passed on. */
void launcher_tidy_streams(void);
