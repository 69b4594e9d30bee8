#include "topo/descent.h"

#include "topo/sysfs.h"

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
