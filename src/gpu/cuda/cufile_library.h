/* libcufile, loaded at run time. */
#pragma once

#include "gpu/cuda/driver.h"

#include <cufile.h>

/* clang-format off */
#define CUFILE_FUNCTIONS(X)                                                                        \
    X(cuFileDriverOpen) X(cuFileDriverClose) X(cuFileHandleRegister)                               \
    X(cuFileHandleDeregister) X(cuFileBufRegister) X(cuFileBufDeregister) X(cuFileRead)            \
    X(cuFileWrite) X(cuFileBatchIOSetUp) X(cuFileBatchIOSubmit) X(cuFileBatchIOGetStatus)          \
    X(cuFileBatchIODestroy) X(cuFileReadAsync) X(cuFileWriteAsync) X(cuFileStreamRegister)         \
    X(cuFileStreamDeregister)
/* clang-format on */

extern struct cufile_functions {
    CUFILE_FUNCTIONS(LIBRARY_FIELD)
    void *library; /* for the functions that only some versions have */
    int version;
} cufile;

/* Does not open the driver. */
bool cufile_load(struct error *error);
/* True on success; else the error names the operation and gives the library's text. */
bool cufile_check(CUfileError_t result, const char *operation, struct error *error);
