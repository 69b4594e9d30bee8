#include "engines/engine.h"

#include "base/text.h"
#include "base/units.h"

extern const struct engine_ops io_uring_ops, psync_ops, null_ops;
/* Weak, and so NULL in a build without the CUDA Toolkit. */
extern const struct engine_ops gds_ops __attribute__((weak));
extern const struct engine_ops gds_batch_ops __attribute__((weak));
extern const struct engine_ops gds_stream_ops __attribute__((weak));
extern const struct engine_ops bounce_ops __attribute__((weak));
extern const struct engine_ops mapped_ops __attribute__((weak));

#define AUTO_DEPTH(flight_bytes, min, max)                                                         \
    .asynchronous = true, .auto_flight_bytes = (flight_bytes), .auto_depth_min = (min),            \
    .auto_depth_max = (max)

const struct engine_type engine_types[ENGINE_COUNT] = {
    [ENGINE_GDS] = {"gds", "cuFileRead and cuFileWrite, one request a thread", ROUTE_CUFILE,
                    .ops = &gds_ops},
    [ENGINE_GDS_BATCH] = {"gds-batch", "cuFile's batch API, topped up as requests complete",
                          ROUTE_CUFILE, .batched = true, AUTO_DEPTH(16 * MIB, 2, 64),
                          .ops = &gds_batch_ops},
    [ENGINE_GDS_STREAM] = {"gds-stream", "cuFile's stream API, a stream for each request",
                           ROUTE_CUFILE, AUTO_DEPTH(4 * MIB, 2, 4), .ops = &gds_stream_ops},
    [ENGINE_BOUNCE] = {"bounce", "through pinned host memory, in coalesced asynchronous copies",
                       ROUTE_BOUNCE, AUTO_DEPTH(2 * MIB, 4, 512), .ops = &bounce_ops},
    [ENGINE_MAPPED] = {"mapped", "reads from the page cache, fetched by the GPU: measures memory",
                       ROUTE_MAPPED, AUTO_DEPTH(32 * MIB, 2, 8192), .ops = &mapped_ops},
    [ENGINE_IO_URING] = {"io_uring", "host memory, in batches, with registered files and buffers",
                         ROUTE_HOST, AUTO_DEPTH(8 * MIB, 2, 128), .ops = &io_uring_ops},
    [ENGINE_PSYNC] = {"psync", "host memory, by pread and pwrite", ROUTE_HOST, .ops = &psync_ops},
    [ENGINE_NULL] = {"null", "no IO: measures gpuio itself", ROUTE_NONE,
                     AUTO_DEPTH(32 * MIB, 1, 32), .ops = &null_ops},
};

const struct engine_type *engine_find(const char *name)
{
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        if (names_equal(engine_types[i].name, name))
            return &engine_types[i];
    return NULL;
}
