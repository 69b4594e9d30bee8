#include "preflight/gpu_in_use.h"

#include "engines/catalog.h"

static enum gpu_use use_of(const struct gpu_info *gpu)
{
    return gpu->other_processes ? GPU_USE_PROCESS : gpu->was_busy ? GPU_USE_BUSY : GPU_USE_NONE;
}

enum gpu_use gpu_in_use_find(const struct job *job)
{
    if (!job->uses_gpu)
        return GPU_USE_NONE;
    enum gpu_use use =
        MAX(job->gpu_in_use, job->options.gpu_load != GPU_LOAD_OFF ? GPU_USE_LOAD : GPU_USE_NONE);
    for (size_t i = 0; i < job->options.threads; i++)
        use = MAX(use, use_of(job->workers[i].gpu));
    return use;
}

static bool would_use_kernel_if_free(const struct job *job)
{
    struct engine_workload workload = job_workload(job);
    workload.gpu_in_use = false;
    const struct engine_settings asked = engine_settings_of(&job->asked);
    return engine_choose(job_engine(job), &workload, &asked).kernel != KERNEL_OFF;
}

void gpu_in_use_note(struct job *job, struct arena *arena)
{
    const bool chose_copies = job_engine_has(job, ENGINE_STAGES) &&
                              job->settings.kernel == KERNEL_OFF && would_use_kernel_if_free(job);
    const char *choice = chose_copies ? ", so bounce uses the copy engine (--kernel off)" : "";
    if (chose_copies && job->gpu_in_use == GPU_USE_LOAD)
        job_note(job, arena, "--gpu-load keeps the GPU in use%s", choice);
    if (chose_copies && job->gpu_in_use == GPU_USE_RANK)
        job_note(job, arena, "another rank's GPU is in use by another process%s", choice);
    for (size_t i = 0; job->uses_gpu && i < job->options.threads; i++) {
        const struct gpu_info *gpu = job->workers[i].gpu;
        if (use_of(gpu) != GPU_USE_NONE)
            job_note(job, arena, "GPU %u is in use by %s%s", gpu->index,
                     gpu->other_processes ? "another process" : "a process that is not listed here",
                     choice);
    }
}
