/* A run of several ranks: its totals, and then how the ranks and hosts took part. */
#pragma once

#include "base/json.h"

/* In place of run_text_print, with the same context. Any other run it prints as that does. */
void ranks_text_print(void *context, const json_t *point, const json_t *run);
