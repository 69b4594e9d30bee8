#include "procedure/sweep.h"

#include "base/arith.h"
#include "mpi/mpi.h"
#include "report/fio_output.h"
#include "report/plan_text.h"
#include "report/sweep_text.h"

#include <string.h>

void sweep_fit_names(struct sweep *sweep)
{
    size_t columns = 0;
    for (size_t i = 0; i < sweep->plan->point_count; i++)
        columns = MAX(columns, strlen(sweep->plan->points[i].name));
    sweep->text.name_columns = (int)MIN(columns, 60);
}

void sweep_print(const struct sweep *sweep, const json_t *result,
                 void (*print)(const json_t *result, FILE *out))
{
    const struct options *command = &sweep->plan->command;
    if (!mpi_is_root() || json_array_size(json_at(result, "points")) == 0)
        return;
    if (command->format == FORMAT_FIO_JSON) {
        json_t *document = fio_output(result);
        json_dumpf(document, stdout, JSON_STYLE | JSON_INDENT(2));
        putchar('\n');
        json_decref(document);
    } else if (sweep->text.out) {
        (command->dry_run ? plan_text_print : print)(result, sweep->text.out);
    }
}

void sweep_procedure(struct driver *driver, void *input)
{
    struct sweep *sweep = input;
    driver_step(driver, sweep->plan, NULL);
    sweep_print(sweep, driver->result, sweep_text_print);
}
