/* Requests that are listed and not generated: the tensors of a model, or a trace. */
#pragma once

#include "options/options.h"

enum step_op { STEP_READ, STEP_WRITE, STEP_SYNC };

struct script_step {
    uint64_t file_offset;
    union {
        uint64_t due_ns;        /* of a trace: from its first request */
        uint64_t buffer_offset; /* of a model: where the bytes stay */
    };
    uint32_t size_bytes;
    uint32_t file;  /* in the script's files */
    uint16_t depth; /* of a trace: the requests that its thread had in flight, with this one */
    uint8_t op;     /* enum step_op */
};

struct step_list {
    struct script_step *steps;
    size_t count;
};

struct script {
    struct step_list *parts; /* one for each worker of this rank */
    uint32_t part_count;
    struct text_list files; /* paths, or names under --dir */
    uint64_t *file_sizes;
    struct text_list notes;
    /* Over all ranks. */
    uint64_t requests[DATA_OPS], bytes;
    uint64_t unaligned_bytes; /* in requests that O_DIRECT may refuse */
    uint32_t largest_bytes;
    /* Of a model. */
    uint64_t resident_bytes; /* the most that one worker holds */
    uint64_t reading_ns;     /* what its headers took */
    /* Of a trace. */
    uint32_t depth;   /* the most of any step */
    bool tears_magic; /* a write of filler would leave a file that is not seen to be gpuio's */
    uint64_t span_ns; /* how long a pass takes; 0 if it has no times */
};

/* Counts a step into the totals. */
static inline void script_count(struct script *script, const struct script_step *step)
{
    if (step->op == STEP_SYNC)
        return;
    script->requests[step->op == STEP_WRITE ? OP_WRITE : OP_READ]++;
    script->bytes += step->size_bytes;
    if ((step->file_offset | step->size_bytes) % (4 * KIB))
        script->unaligned_bytes += step->size_bytes;
    if (step->size_bytes > script->largest_bytes)
        script->largest_bytes = step->size_bytes;
}
