#include "cores/kd/wire.h"

#define FOUR_TIMES 0x01010101U

static uint32_t sum_of(const struct kd_packet *packet)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < packet->header.size; i++) {
        sum += packet->bytes[i];
    }
    return sum;
}

static bool receive_all(const struct kd_port *port, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const int byte = port->receive(port->context, KD_PATIENCE);

        if (byte < 0) {
            return false;
        }
        bytes[i] = (uint8_t)byte;
    }
    return true;
}

static bool is_leader(int byte)
{
    return byte == KD_DATA_LEADER || byte == KD_CONTROL_LEADER;
}

/* Noise may end in a leader's byte, so a longer run will do. Returns the byte behind it, or -1. */
static int skip_leader(const struct kd_port *port, int *leader)
{
    for (unsigned run = 1, seen = 0; seen < KD_MAX_PAYLOAD; seen++) {
        const int byte = port->receive(port->context, KD_PATIENCE);

        if (!is_leader(byte)) {
            return run >= sizeof(uint32_t) ? byte : -1;
        }
        run = byte == *leader ? run + 1 : 1;
        *leader = byte;
    }
    return -1;
}

enum kd_arrival kd_receive(const struct kd_port *port, unsigned milliseconds,
                           struct kd_packet *packet)
{
    uint8_t *const header = (uint8_t *)&packet->header;
    int leader = port->receive(port->context, milliseconds);
    const int type = is_leader(leader) ? skip_leader(port, &leader) : -1;
    uint8_t trailer;

    if (type < KD_MANIPULATE || type > KD_FILE_IO) {
        return leader < 0 ? KD_SILENCE : KD_NOISE;
    }
    packet->header.leader = (uint32_t)leader * FOUR_TIMES;
    header[sizeof(uint32_t)] = (uint8_t)type;
    if (!receive_all(port, header + sizeof(uint32_t) + 1,
                     sizeof(packet->header) - sizeof(uint32_t) - 1)) {
        return KD_DAMAGED;
    }
    if (leader == KD_CONTROL_LEADER) {
        return KD_CONTROL;
    }
    const size_t size = packet->header.size;

    /* No checksum covers the header. */
    if (size > KD_MAX_PAYLOAD || (packet->header.id & ~(KD_SYNC_ID | 1)) != KD_FIRST_ID ||
        !receive_all(port, packet->bytes, size) || !receive_all(port, &trailer, 1) ||
        trailer != KD_TRAILER || sum_of(packet) != packet->header.checksum) {
        return KD_DAMAGED;
    }
    __builtin_memset(packet->bytes + size, 0, KD_MAX_PAYLOAD - size);
    return KD_DATA;
}

void kd_send_control(const struct kd_port *port, enum kd_type type, uint32_t id)
{
    const struct kd_header header = {KD_CONTROL_LEADER * FOUR_TIMES, (uint16_t)type, 0, id, 0};

    port->send(port->context, &header, sizeof(header));
}

void kd_send_data(const struct kd_port *port, struct kd_packet *packet, uint32_t id)
{
    const uint8_t trailer = KD_TRAILER;

    packet->header.leader = KD_DATA_LEADER * FOUR_TIMES;
    packet->header.id = id;
    packet->header.checksum = sum_of(packet);
    port->send(port->context, packet, sizeof(packet->header) + packet->header.size);
    port->send(port->context, &trailer, sizeof(trailer));
}
