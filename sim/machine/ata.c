#include "sim/machine/ata.h"

#include <unistd.h>

enum {
    DISK_SHIFT = 28
};

void ata_init(struct ata *ata, const struct machine_disk *disks)
{
    *ata = (struct ata){
        disks, .written = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref)};
}

void ata_clear(struct ata *ata)
{
    g_clear_pointer(&ata->written, g_hash_table_unref);
}

static void share(void *key, void *bytes, void *table)
{
    g_hash_table_insert(table, key, g_bytes_ref(bytes));
}

struct ata ata_copy(const struct ata *ata)
{
    struct ata copy;

    ata_init(&copy, ata->disks);
    memcpy(copy.channels, ata->channels, sizeof(copy.channels));
    g_hash_table_foreach(ata->written, share, copy.written);
    return copy;
}

bool ata_write_back(const struct ata *ata, GError **error)
{
    GHashTableIter iterator;
    void *key;
    void *bytes;

    for (g_hash_table_iter_init(&iterator, ata->written);
         g_hash_table_iter_next(&iterator, &key, &bytes);) {
        const struct machine_disk *disk = &ata->disks[GPOINTER_TO_UINT(key) >> DISK_SHIFT];
        const off_t offset = (off_t)(GPOINTER_TO_UINT(key) & ATA_MAX_SECTORS) * ATA_SECTOR_SIZE;

        if (disk->is_written && pwrite(disk->file, g_bytes_get_data(bytes, NULL), ATA_SECTOR_SIZE,
                                       offset) != ATA_SECTOR_SIZE) {
            return refuse_errno(error, disk->name, "cannot write");
        }
    }
    return true;
}

/* ---- Commands ---- */

static unsigned selected(const struct ata *ata, const struct ata_channel *channel)
{
    return 2 * (unsigned)(channel - ata->channels) +
           ((channel->registers[ATA_SELECT] & ATA_SELECT_SECOND) != 0);
}

static void *key_of(const struct ata *ata, const struct ata_channel *channel)
{
    return GUINT_TO_POINTER(selected(ata, channel) << DISK_SHIFT | channel->sector);
}

static void finish(struct ata_channel *channel, bool is_good)
{
    channel->sectors_left = 0;
    channel->registers[ATA_STATUS] = ATA_READY | (is_good ? 0 : ATA_FAILED);
    channel->registers[ATA_ERROR] = is_good ? 0 : ATA_ERROR_ABORTED;
}

static void begin_sector(struct ata *ata, struct ata_channel *channel)
{
    const struct machine_disk *disk = &ata->disks[selected(ata, channel)];
    GBytes *written = g_hash_table_lookup(ata->written, key_of(ata, channel));

    channel->offset = 0;
    channel->registers[ATA_STATUS] = ATA_READY | ATA_WANTS_DATA;
    if (channel->command == ATA_IDENTIFY) {
        memset(channel->buffer, 0, sizeof(channel->buffer));
        store32(channel->buffer + ATA_IDENTITY_SECTORS, disk->sector_count);
    } else if (written) {
        memcpy(channel->buffer, g_bytes_get_data(written, NULL), ATA_SECTOR_SIZE);
    } else if (channel->sector >= disk->sector_count ||
               pread(disk->file, channel->buffer, ATA_SECTOR_SIZE,
                     (off_t)channel->sector * ATA_SECTOR_SIZE) != ATA_SECTOR_SIZE) {
        finish(channel, false);
    }
}

static void end_sector(struct ata *ata, struct ata_channel *channel)
{
    if (channel->command == ATA_WRITE) {
        g_hash_table_insert(ata->written, key_of(ata, channel),
                            g_bytes_new(channel->buffer, ATA_SECTOR_SIZE));
    }
    channel->sector++;
    if (--channel->sectors_left == 0) {
        finish(channel, true);
    } else {
        begin_sector(ata, channel);
    }
}

static void start(struct ata *ata, struct ata_channel *channel, uint8_t command)
{
    channel->command = command;
    channel->sector = load32(&channel->registers[ATA_ADDRESS]) & ATA_MAX_SECTORS;
    channel->sectors_left = command == ATA_IDENTIFY ? 1 : channel->registers[ATA_COUNT] ?: ATA_MAX_TRANSFER;
    if (command == ATA_READ || command == ATA_WRITE || command == ATA_IDENTIFY) {
        begin_sector(ata, channel);
    } else {
        finish(channel, command == ATA_FLUSH);
    }
}

static void transfer(struct ata *ata, struct ata_channel *channel, uint32_t *value, size_t size,
                     bool is_write)
{
    if (channel->sectors_left == 0 || is_write != (channel->command == ATA_WRITE) ||
        !range_fits(channel->offset, size, ATA_SECTOR_SIZE)) {
        return;
    }
    uint8_t *place = channel->buffer + channel->offset;

    memcpy(is_write ? place : (void *)value, is_write ? (void *)value : place, size);
    channel->offset += (uint32_t)size;
    if (channel->offset == ATA_SECTOR_SIZE) {
        end_sector(ata, channel);
    }
}

/* ---- Ports. A machine without disks has none. ---- */

static struct ata_channel *channel_at(struct ata *ata, uint16_t port)
{
    const unsigned first = port & ~(unsigned)ATA_STATUS;

    return (first == ATA_FIRST_PORTS || first == ATA_SECOND_PORTS) &&
                   ata->disks[0].sector_count != 0
               ? &ata->channels[first == ATA_SECOND_PORTS]
               : NULL;
}

bool ata_read(struct ata *ata, uint16_t port, unsigned size, uint32_t *value)
{
    struct ata_channel *channel = channel_at(ata, port);
    const unsigned index = port & ATA_STATUS;

    if (channel) {
        *value =
            ata->disks[selected(ata, channel)].sector_count != 0 ? channel->registers[index] : 0;
    }
    if (channel && index == ATA_DATA) {
        transfer(ata, channel, value, size, false);
    }
    return channel != NULL;
}

bool ata_write(struct ata *ata, uint16_t port, unsigned size, uint32_t value)
{
    struct ata_channel *channel = channel_at(ata, port);
    const unsigned index = port & ATA_STATUS;

    if (!channel) {
        return false;
    }
    if (index == ATA_DATA) {
        transfer(ata, channel, &value, size, true);
    } else if (index == ATA_COMMAND) {
        start(ata, channel, (uint8_t)value);
    } else if (index != ATA_ERROR) {
        channel->sectors_left = 0;
        channel->registers[index] = (uint8_t)value;
    }
    return true;
}
