/* fio's job files, with fio's meanings and defaults. docs/fio.md lists the differences. */
#pragma once

#include "dialect/ini.h"
#include "options/recipe.h"

bool fio_read(struct recipe *recipe, const struct ini *ini, struct error *error);
