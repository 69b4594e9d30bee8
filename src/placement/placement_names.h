/* The GPUs that --gpu can name on this machine. */
#pragma once

#include "plan/plan.h"

struct placer;

/* Whether there is a GPU to place work on. */
bool placer_has_gpu(const struct placer *placer);
/* The GPUs that the text of --gpu stands for, each as --gpu would name it alone; `auto` is all. */
bool placer_list_gpus(struct placer *placer, struct arena *arena, const char *text,
                      struct text_list *names, struct error *error);
