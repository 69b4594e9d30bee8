/* Files that several ranks use: rank 0 creates each once, and all ranks lay it out together. */
#pragma once

#include "dataset/created.h"
#include "dataset/layout.h"

/* A zeroed one is empty. */
struct common_files {
    struct arena arena;
    struct layout_file *to_lay_out, *to_reserve;
    size_t lay_out_count, reserve_count;
    uint64_t timeout_ns;
};

/* An exchange. Each rank lists what it lacks, and gets what any rank does. */
void common_files_unite(struct common_files *files);
/* Exchanges, after which every rank sees the files, or all have the same error. */
bool common_files_make(const struct common_files *files, struct created *created, bool quiet,
                       struct error *error);

/* Whether this rank sees a file that another has made. The error says that it must. */
bool common_files_check_visible(const char *path, const char *remedy, struct error *error);
