/* The bytes that this process hands to the nvidia-fs module, which moves them peer to peer. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct nvidia_fs_bytes {
    _Atomic uint64_t read, written;
};

/* From now on each request is added to `bytes`, before it can complete. Call it before libcufile
 * starts any thread. */
void nvidia_fs_count_into(struct nvidia_fs_bytes *bytes);
