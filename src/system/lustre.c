#include "system/lustre.h"

#include "topo/sysfs.h"

#include <errno.h>
#include <libgen.h>
#include <linux/limits.h>
#include <sys/xattr.h>

/* Offsets and sizes in Lustre's stored layouts, which are little-endian. */
enum { MAGIC_PLAIN = 0x0bd10bd0, MAGIC_POOLED = 0x0bd30bd0, MAGIC_COMPOSITE = 0x0bd60bd0 };
enum { PLAIN_STRIPE_SIZE = 24, PLAIN_STRIPE_COUNT = 28, PLAIN_BYTES = 32 };
enum { COMPOSITE_ENTRY_COUNT = 14, COMPOSITE_BYTES = 32 };
enum { ENTRY_START = 8, ENTRY_END = 16, ENTRY_LAYOUT_OFFSET = 24, ENTRY_BYTES = 48 };

static uint64_t little_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    while (width--)
        value = value << 8 | bytes[width];
    return value;
}

/* A 0 stands for the file system's default, and a count of -1 for every target. */
static void describe_plain(json_t *facts, const uint8_t *layout, size_t size)
{
    const uint64_t magic = size >= PLAIN_BYTES ? little_endian(layout, 4) : 0;
    const bool plain = magic == MAGIC_PLAIN || magic == MAGIC_POOLED;
    const int count = plain ? (int16_t)little_endian(layout + PLAIN_STRIPE_COUNT, 2) : 0;
    const uint64_t stripe_bytes = plain ? little_endian(layout + PLAIN_STRIPE_SIZE, 4) : 0;
    json_object_set_new(facts, "stripe_count", count ? json_integer(count) : json_null());
    json_object_set_new(facts, "stripe_size", json_count_if(stripe_bytes, stripe_bytes));
}

void lustre_describe_layout(json_t *facts, const uint8_t *layout, size_t size)
{
    describe_plain(facts, layout, size);
    if (size < COMPOSITE_BYTES || little_endian(layout, 4) != MAGIC_COMPOSITE)
        return;
    json_t *components = json_array();
    const size_t count = little_endian(layout + COMPOSITE_ENTRY_COUNT, 2);
    for (size_t i = 0; i < count && COMPOSITE_BYTES + (i + 1) * ENTRY_BYTES <= size; i++) {
        const uint8_t *entry = layout + COMPOSITE_BYTES + i * ENTRY_BYTES;
        const uint64_t end = little_endian(entry + ENTRY_END, 8);
        const size_t offset = little_endian(entry + ENTRY_LAYOUT_OFFSET, 4);
        if (offset > size)
            break;
        json_t *component =
            json_pack("{s:o, s:o}", "start", json_count(little_endian(entry + ENTRY_START, 8)),
                      "end", end == UINT64_MAX ? json_null() : json_count(end));
        describe_plain(component, layout + offset, size - offset);
        json_array_append_new(components, component);
    }
    json_object_set_new(facts, "components", components);
}

json_t *lustre_facts(const char *path)
{
    struct arena arena = {0};
    const char *version = sysfs_line(&arena, "/sys/fs/lustre/version");
    if (!*version)
        version = sysfs_field(&arena, "lustre", "/proc/fs/lustre/version");
    json_t *facts = json_pack("{s:o}", "version", json_text(*version ? version : NULL));
    uint8_t *layout = arena_alloc(&arena, XATTR_SIZE_MAX, 1);
    ssize_t size = getxattr(path, "lustre.lov", layout, XATTR_SIZE_MAX);
    if (size < 0 && errno == ENOENT)
        size = getxattr(dirname(arena_printf(&arena, "%s", path)), "lustre.lov", layout,
                        XATTR_SIZE_MAX);
    lustre_describe_layout(facts, layout, size < 0 ? 0 : (size_t)size);
    arena_free(&arena);
    return facts;
}
