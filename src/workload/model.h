/* The script of --model. */
#pragma once

#include "plan/plan.h"

bool model_script(struct script *script, const struct job *job, struct arena *arena,
                  struct error *error);
