#include "run/outlets.h"

#include <stdlib.h>

struct outlets {
    const struct options *command;
};

struct outlets *outlets_open(const struct options *command, struct error *error)
{
    (void)error;
    struct outlets *outlets = xcalloc(1, sizeof *outlets);
    outlets->command = command;
    return outlets;
}

bool outlets_close(struct outlets *outlets, struct error *error)
{
    (void)error;
    free(outlets);
    return true;
}
