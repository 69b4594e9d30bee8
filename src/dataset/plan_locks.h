/* The locks that a plan needs on its data files. */
#pragma once

#include "dataset/created.h"
#include "dataset/file_locks.h"

/* With `shares_files`, writes take only a reader's lock. */
struct plan_locks {
    struct file_locks files;
    bool shares_files;
    bool leads_kernel; /* no lower rank runs on this kernel */
};

/* Refuses a plan whose files another gpuio is using. Changes nothing. Every rank calls it. */
bool plan_locks_check(struct plan_locks *locks, const struct plan *plan, struct error *error);
/* Makes the folders of --dir, and takes the locks. Every rank calls it. */
bool plan_locks_take(struct plan_locks *locks, const struct plan *plan, struct created *created,
                     struct error *error);
