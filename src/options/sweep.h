/* Lists and ranges: 4k,64k and 4k..1m, which doubles, and 0..100:25, which steps. */
#pragma once

#include "options/recipe.h"

/* Every value that the setting stands for, each of them checked. */
bool sweep_values(const struct setting *setting, struct arena *arena, struct text_list *values,
                  struct error *error);
