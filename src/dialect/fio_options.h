/*
 * The options of one section of a fio job file. The first thing that is wrong with them sets
 * `failed` and the error; the getters then go on with defaults, so a translation checks once.
 */
#pragma once

#include "dialect/fio_number.h"
#include "dialect/ini.h"
#include "options/recipe.h"

struct fio_option {
    const char *name; /* its own, not an alias */
    const char *value;
    const struct ini_entry *entry;
};

struct fio_job {
    struct recipe *recipe; /* takes the notes, and lends its arena */
    const struct ini_section *section;
    struct fio_option *options; /* those of each [global] above it, then its own */
    size_t count;
    const struct ini_entry *unknown; /* the first key that is none of fio's own */
    bool failed;
    struct error *error;
};

bool fio_knows(const char *key);

/* Adds a section's entries. It refuses those that would change the load and have no translation. */
void fio_add_section(struct fio_job *job, const struct ini_section *section);

/* An engine brings keys of its own, so an unsupported one is refused before this is called. */
void fio_refuse_unknown(struct fio_job *job);

/* The last one of that name, or NULL. A later one has the higher address. */
const struct fio_option *fio_find(const struct fio_job *job, const char *name);
/* Whichever of two rival options was given last, or NULL. */
const struct fio_option *fio_later(const struct fio_job *job, const char *one, const char *other);
const char *fio_text(const struct fio_job *job, const char *name, const char *otherwise);
uint64_t fio_number(struct fio_job *job, const char *name, uint64_t otherwise);
uint64_t fio_time_ns(struct fio_job *job, const char *name);
bool fio_flag(struct fio_job *job, const char *name, bool otherwise);
/* Reads `text`, a part of the option's value, as a size or a count. */
uint64_t fio_part(struct fio_job *job, const struct fio_option *option, const char *text);
/* Splits at each separator that has no backslash before it. There is at least one item. */
struct text_list fio_split(struct fio_job *job, const char *text, char separator);

void fio_refuse(struct fio_job *job, const struct fio_option *option, const char *format, ...)
    PRINTF_LIKE(3);

/* The engine on which gpuio runs a job of that one of fio's. Any other name is returned. */
const char *fio_native_engine(const char *engine);
