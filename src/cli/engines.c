#include "base/output.h"
#include "base/table.h"
#include "cli/command.h"
#include "preflight/resolve.h"
#include "supervisor/child.h"
#include "supervisor/supervisor.h"

#include <stdlib.h>

static json_t *describe_engines(void)
{
    struct gpu_inventory *inventory = xcalloc(1, sizeof *inventory);
    child_take_inventory(inventory, GPU_SETUP_TIMEOUT_NS);
    json_t *engines = json_array();
    for (size_t i = 0; engine_types()[i]; i++) {
        const struct engine_type *type = engine_types()[i];
        struct error why;
        const bool available = engine_check_available(type, inventory, &why);
        json_array_append_new(engines, json_pack("{s:s, s:s, s:b, s:b, s:b, s:b, s:o}", "name",
                                                 type->name, "summary", type->summary, "gpu",
                                                 engine_has(type, ENGINE_TO_GPU), "asynchronous",
                                                 engine_has(type, ENGINE_QUEUES), "built",
                                                 type->ops != NULL, "available", available,
                                                 "reason", json_text(available ? NULL : why.text)));
    }
    free(inventory);
    return engines;
}

static void print_engines(const json_t *engines)
{
    struct table table = {.align = "lll"};
    json_t *reasons = json_object();
    size_t i = 0;
    const json_t *engine = NULL;
    json_array_foreach(engines, i, engine) {
        const char *reason = json_text_at(engine, "reason"), *name = json_text_at(engine, "name");
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", *reason ? "unavailable" : "ready");
        table_cell(&table, "%s", json_text_at(engine, "summary"));
        const char *others = json_string_value(json_object_get(reasons, reason));
        if (*reason)
            json_object_set_new(
                reasons, reason,
                json_sprintf("%s%s%s", others ? others : "", others ? ", " : "", name));
    }
    table_print(&table, stdout);
    const char *reason = NULL;
    const json_t *names = NULL;
    json_object_foreach(reasons, reason, names)
        printf("\n%s: %s\n", json_string_value(names), reason);
    json_decref(reasons);
}

static enum status list_engines(const struct arguments *arguments, struct error *error)
{
    const char *json_path = arguments_get(arguments, "json");
    if (!output_claim("json", json_path, CONTENT_TEXT, error))
        return error->status;
    json_t *document = json_pack("{s:o}", "engines", describe_engines());
    if (!output_is_stdout(json_path))
        print_engines(json_at(document, "engines"));
    const bool ok = !json_path || json_save(document, json_path, error);
    json_decref(document);
    return ok ? STATUS_OK : error->status;
}

const struct command engines_command = {
    .name = "engines",
    .operands = "",
    .summary = "List the engines, and why one cannot run here",
    .details = "Example:\n  gpuio engines --json -\n",
    .flags = (const struct flag[]){{"json", "FILE", "Write the list as JSON; - is stdout"}, {0}},
    .run = list_engines,
};
