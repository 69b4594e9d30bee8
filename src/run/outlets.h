/* Where the runs of one command show themselves while they go on. */
#pragma once

#include "plan/options.h"

struct outlets;

/* `command` must outlive them. */
struct outlets *outlets_open(const struct options *command, struct error *error);
bool outlets_close(struct outlets *outlets, struct error *error);
