#include "topo/descent.h"

#include "topo/sysfs.h"

#include <string.h>

bool descent_add_name(struct descent *descent, const char ***names, size_t *count, const char *name)
{
    for (size_t i = 0; i < *count; i++)
        if (strcmp((*names)[i], name) == 0)
            return false;
    *ARENA_PUSH(descent->arena, *names, *count) = name;
    return true;
}

void descend_to_pci(struct descent *descent, const char *path, const char *name)
{
    struct storage *storage = descent->storage;
    struct pci_address address;
    if (!path || !sysfs_pci_ancestor(path, &address)) {
        descent_stop(descent, "%s is not on a PCI device that sysfs shows", name);
        return;
    }
    for (size_t i = 0; i < storage->pci_count; i++)
        if (pci_compare(storage->pci[i], address) == 0)
            return;
    *ARENA_PUSH(descent->arena, storage->pci, storage->pci_count) = address;
}
