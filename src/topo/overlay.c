/* From an overlay to the layers that carry the IO. */
#include "topo/descent.h"
#include "topo/sysfs.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct overlay {
    const struct mount *mount;
    struct overlay_layer {
        const char *folder;
        bool used;
    } * layers; /* from the top down */
    size_t layer_count;
};

/* The new mount API lists each lower layer as an option `lowerdir+` of its own. */
static void add_layers(struct arena *arena, struct overlay *overlay, const char *key)
{
    char *options = arena_printf(arena, "%s", overlay->mount->options);
    for (const char *option; (option = strsep(&options, ","));) {
        char *folders = mount_option(arena, option, key);
        for (const char *folder; (folder = strsep(&folders, ":"));)
            if (*folder)
                ARENA_PUSH(arena, overlay->layers, overlay->layer_count)->folder = folder;
    }
}

/* Layers are named as the process that mounted them saw them. */
static bool is_reachable(struct arena *arena, const struct overlay *overlay, const char *folder)
{
    struct mount mount;
    return *folder == '/' && (sysfs_is_recorded() || access(folder, F_OK) == 0) &&
           mount_find(arena, folder, &mount) && mount.id != overlay->mount->id;
}

/* A file is read from the first layer that has it. One that is new goes to the top layer. */
static void use_layer_of(struct overlay *overlay, const char *path)
{
    struct arena scratch = {0};
    const char *canonical = path_canonical(&scratch, path);
    const char *inner = mount_inner_path(&scratch, overlay->mount, canonical);
    size_t holder = 0;
    for (size_t i = overlay->layer_count; i-- > 0;) {
        struct stat info;
        if (stat(arena_printf(&scratch, "%s/%s", overlay->layers[i].folder, inner), &info) == 0 &&
            S_ISREG(info.st_mode))
            holder = i;
    }
    overlay->layers[holder].used = true;
    arena_free(&scratch);
}

static void choose_layers(const struct descent *descent, struct overlay *overlay, const char *path)
{
    const struct storage_use *use = &descent->use;
    if (use->writes) /* opening a lower file for writing copies it up */
        overlay->layers[0].used = true;
    else if (use->file_count == 0 || descent->depth > 1)
        use_layer_of(overlay, path);
    else
        for (size_t i = 0; i < use->file_count; i++)
            use_layer_of(overlay, use->files[i]);
}

void descend_overlay(struct descent *descent, const struct mount *mount, const char *path)
{
    struct arena *arena = descent->arena;
    struct overlay overlay = {.mount = mount};
    add_layers(arena, &overlay, "upperdir");
    add_layers(arena, &overlay, "lowerdir");
    add_layers(arena, &overlay, "lowerdir+");
    if (overlay.layer_count)
        choose_layers(descent, &overlay, path);
    bool hidden = overlay.layer_count == 0;
    for (size_t i = 0; i < overlay.layer_count; i++) {
        const struct overlay_layer *layer = &overlay.layers[i];
        if (layer->used && is_reachable(arena, &overlay, layer->folder))
            descend_path(descent, layer->folder);
        else
            hidden |= layer->used;
    }
    if (hidden)
        descent_stop(descent, "the layers of the overlay on %s cannot be seen from here",
                     mount->point);
}
