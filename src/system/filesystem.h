/* What a mount's type, source and options say. */
#pragma once

#include "topo/storage.h"

bool filesystem_uses_dax(const struct storage *storage);
/* Whether the file system itself is memory, and not merely stacked on it. */
bool filesystem_is_memory(const struct storage *storage);
/* NFS, Lustre, BeeGFS, ScaTeFS, GPFS or Weka. */
bool filesystem_is_networked(const struct storage *storage);
/* GPFS and Weka, for which libcufile itself registers GPU memory with the RDMA adapters. */
bool filesystem_needs_userspace_rdma(const struct storage *storage);
