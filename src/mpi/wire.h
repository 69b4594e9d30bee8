/* Users' text and recipes, on their way between ranks. */
#pragma once

#include "options/recipe.h"

/* A path or a name need not be UTF-8, as a JSON string must. NULL gives null. */
json_t *wire_pack_text(const char *text);
const char *wire_unpack_text(struct arena *arena, const char *packed);

/* An exchange: the empty recipes of the other ranks become rank 0's. */
bool wire_share_recipe(struct recipe *recipe, struct error *error);
