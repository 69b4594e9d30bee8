/* The script of --replay. */
#pragma once

#include "plan/plan.h"

bool replay_script(struct script *script, const struct job *job, struct arena *arena,
                   struct error *error);
