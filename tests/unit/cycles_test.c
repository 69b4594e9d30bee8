/* No modules depend on each other in a circle, by includes or by linked symbols. */
#include "base/file_path.h"

#include <criterion/criterion.h>
#include <libgen.h>
#include <stdlib.h>

Test(cycles, modules_can_be_ordered)
{
    char *program = file_real_path("/proc/self/exe");
    setenv("BUILD", dirname(program), 1);
    free(program);
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the command is constant */
    cr_expect_eq(system("scripts/module-order \"$BUILD\" >/dev/null"), 0,
                 "break the circle that tsort names above");
}
