/* Where the tensors of a model lie. */
#pragma once

#include "options/options.h"

struct tensor {
    uint64_t offset_bytes, size_bytes; /* in its file */
    uint32_t file;
};

/* A zeroed model is empty. The tensors are in the order of their files and offsets. */
struct model {
    struct text_list files;
    struct tensor *tensors;
    size_t tensor_count;
};

/* `path` is a .safetensors file, the JSON index of a sharded model, or a folder with either. */
bool safetensors_read(struct model *model, const char *path, struct arena *arena,
                      struct error *error);
