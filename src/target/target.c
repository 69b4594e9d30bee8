#include "target/target.h"

#include <errno.h>

extern const struct target_type device_type, file_type;
static const struct target_type *const types[] = {&device_type, &file_type};

const struct target_type *target_type_of(const char *path)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(types) && !types[i]->claims(path))
        i++;
    return types[i];
}

bool target_stat(const char *path, struct target *target, struct error *error)
{
    *target = (struct target){.type = target_type_of(path), .path = path};
    return target->type->stat(target, error);
}

struct target target_at(const char *path)
{
    struct target target;
    struct error unused;
    target_stat(path, &target, &unused);
    return target;
}

bool target_flush(const char *path, uint32_t mode)
{
    const struct target_io *io = target_type_of(path)->io;
    const int handle = io->open(path, mode);
    if (handle < 0)
        return false;
    const int cause = io->sync(handle, !(mode & TARGET_WRITES)) == 0 ? 0 : errno;
    io->drop_cache(handle);
    io->close(handle);
    errno = cause;
    return cause == 0;
}
