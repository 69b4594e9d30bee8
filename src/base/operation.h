/* What a worker does and times. Each operation has counters of its own, and a key in the result. */
#pragma once

enum operation {
    OP_READ,
    OP_WRITE,
    OP_READBACK, /* the reads with which --verify checks a job's writes */
    OP_TRANSACTION,
    OP_OPEN,
    OP_CLOSE,
    OP_FSYNC,
};

/* The first DATA_OPS are those that an engine gets. */
enum { DATA_OPS = OP_WRITE + 1, OP_COUNT = OP_FSYNC + 1 };
