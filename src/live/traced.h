/* Frames of a traced program. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

struct traced;

/* NULL unless the process is traced. */
struct traced *traced_open(pid_t pid, struct error *error);
/* The first has no rates. Once the program has ended, its stage is "finished". */
json_t *traced_frame(struct traced *traced);
void traced_close(struct traced *traced);
