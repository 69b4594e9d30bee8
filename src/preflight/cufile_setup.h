/* The private cufile.json of one point. */
#pragma once

#include "gpu/inventory.h"
#include "plan/plan.h"

bool point_uses_cufile(const struct point *point);

/* The system's settings, the user's on top, and limits that fit the point's batches and buffers.
 * NULL if the point cannot run within cuFile's limits. `inventory` may be NULL. */
json_t *cufile_setup_config(const struct point *point, const struct gpu_inventory *inventory,
                            struct error *error);
/* Whether cuFile may stage a transfer in a GPU other than the one that it is for. */
bool cufile_setup_routes_dynamically(const json_t *config);

/* What goes in the result: the known keys of the config, and over them what the library reported.
 */
json_t *cufile_setup_settings(const json_t *config, const char *reported);
