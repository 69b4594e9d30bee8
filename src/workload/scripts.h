/* Gives a job of --model or --replay its script, and the files and options that follow from it. */
#pragma once

#include "plan/plan.h"

/* The points of a sweep share their scripts. A zeroed one is empty. */
struct script_cache {
    struct cached_script {
        const char *key;
        const struct script *script;
    } * items;
    size_t count;
};

/* Before the job is placed. Does nothing to any other job. */
bool script_prepare(struct job *job, struct script_cache *cache, struct arena *arena,
                    struct error *error);
/* Once it is placed. */
void script_name_files(struct job *job, struct arena *arena);
