/* An NTFS volume. Each line of its snapshot must be JSON. */
#include <glib.h>
#include <jansson.h>

#include "cores/ntfs/snapshot.h"
#include "sim/fuzz/readers/target.h"

static const uint8_t *volume_bytes;
static size_t volume_size;

static size_t read_block(void *context G_GNUC_UNUSED, uint64_t offset, uint8_t *block)
{
    const size_t size = offset < volume_size ? MIN(volume_size - offset, NTFS_BLOCK_SIZE) : 0;

    memcpy(block, volume_bytes + MIN(offset, volume_size), size);
    return size;
}

static void put(void *context, char character)
{
    GString *line = context;

    g_string_append_c(line, character);
    if (character == '\n') {
        json_t *value = json_loadb(line->str, line->len, JSON_DECODE_INT_AS_REAL, NULL);

        assert(value);
        json_decref(value);
        g_string_truncate(line, 0);
    }
}

static void on_damage(void *context G_GNUC_UNUSED, uint64_t record G_GNUC_UNUSED,
                      enum ntfs_status status)
{
    assert(status != NTFS_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct ntfs_snapshot snapshot;
    g_autoptr(GString) line = g_string_new(NULL);

    volume_bytes = data;
    volume_size = size;
    memset(&snapshot, 0, sizeof(snapshot));
    snapshot.out = (struct json_out){put, line};
    snapshot.on_damage = on_damage;
    snapshot.volume.read = read_block;
    ntfs_snapshot_take(&snapshot);
    assert(line->len == 0);
    return 0;
}
