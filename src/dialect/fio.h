/* fio's job files, with fio's meanings and defaults. docs/fio.md lists the differences. */
#pragma once

#include "dialect/ini.h"
#include "options/recipe.h"

bool fio_read(struct recipe *recipe, const struct ini *ini, struct error *error);

/* The engine on which gpuio runs a job of that one of fio's. Any other name is returned. */
const char *fio_native_engine(const char *engine);
