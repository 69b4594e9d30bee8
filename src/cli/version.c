#include "cli/version.h"

#include "base/embed.h"
#include "engines/catalog.h"
#include "mpi/link.h"

#include <string.h>

EMBED_FILE(built_with, BUILT_WITH); /* by mk/version.mk */

void version_print(FILE *out)
{
    fputs("gpuio " GPUIO_VERSION "\nengines:  ", out);
    for (const struct engine_type *const *type = engine_types(); *type; type++)
        if ((*type)->ops)
            fprintf(out, " %s", (*type)->name);
    const char *mpi = link_has_mpi ? link_library() : "none";
    fprintf(out, "\nmpi:       %.*s\nprobes:    USDT\n%s", (int)strcspn(mpi, ",\n"), mpi,
            built_with);
}
