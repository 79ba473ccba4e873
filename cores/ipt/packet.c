#include "cores/ipt/packet.h"

enum {
    OPCODE_PAD = 0x00,
    OPCODE_ESCAPE = 0x02,
    OPCODE_MNT = 0x88, /* the third byte */
    PSB_PAIR = 0x8202,
    PSB_SWEEP = 64, /* bytes that the search rules out at once */
    HAS_IP = 0x80,
    TRIG_HAS_COUNT = 0x40,
    BBP_SMALL_ITEMS = 0x80,
    LOW_5_BITS = 0x1f,
    MODE_LEAF_SHIFT = 5,
    MOST_CYC_BYTES = 9,
};

#define PSB_WORD 0x8202820282028202

/* A packet that is a header and then one little-endian payload. No header means no packet. */
struct shape {
    uint8_t type;
    uint8_t header;
    uint8_t payload;
};

/* clang-format off */
#define IP_SHAPES(opcode, type)                           \
    [(opcode) | IPT_IP_SUPPRESSED << 5] = {type, 1, 0},   \
    [(opcode) | IPT_IP_LOW_16 << 5]     = {type, 1, 2},   \
    [(opcode) | IPT_IP_LOW_32 << 5]     = {type, 1, 4},   \
    [(opcode) | IPT_IP_SIGNED_48 << 5]  = {type, 1, 6},   \
    [(opcode) | IPT_IP_LOW_48 << 5]     = {type, 1, 6},   \
    [(opcode) | IPT_IP_WHOLE << 5]      = {type, 1, 8}

static const struct shape by_first_byte[256] = {
    [OPCODE_PAD] = {IPT_PAD, 1, 0},
    IP_SHAPES(0x01, IPT_TIP_PGD),
    IP_SHAPES(IPT_OPCODE_TIP, IPT_TIP),
    IP_SHAPES(0x11, IPT_TIP_PGE),
    IP_SHAPES(0x1d, IPT_FUP),
    [0x19] = {IPT_TSC, 1, 7},
    [0x59] = {IPT_MTC, 1, 1},
    [0x99] = {IPT_MODE_EXEC, 1, 1},
    [0xd9] = {IPT_TRIG, 1, 2},
};
/* clang-format on */

static const struct shape by_second_byte[256] = {
    [0x03] = {IPT_CBR, 2, 2},
    [0x12] = {IPT_PTW, 2, 4},
    [0x13] = {IPT_CFE, 2, 2},
    [0x22] = {IPT_PWRE, 2, 2},
    [0x23] = {IPT_PSBEND, 2, 0},
    [0x32] = {IPT_PTW, 2, 8},
    [0x33] = {IPT_BEP, 2, 0},
    [0x43] = {IPT_PIP, 2, 6},
    [0x53] = {IPT_EVD, 3, 8},
    [0x62] = {IPT_EXSTOP, 2, 0},
    [0x63] = {IPT_BBP, 2, 1},
    [0x73] = {IPT_TMA, 2, 5},
    [0x82] = {IPT_PSB, IPT_PSB_SIZE, 0},
    [0x83] = {IPT_STOP, 2, 0},
    [0x92] = {IPT_PTW, 2, 4},
    [0xa2] = {IPT_PWRX, 2, 5},
    [0xa3] = {IPT_TNT, 2, 6},
    [0xb2] = {IPT_PTW, 2, 8},
    [0xb3] = {IPT_BEP, 2, 0},
    [0xc2] = {IPT_MWAIT, 2, 8},
    [0xc3] = {IPT_MNT, 3, 8},
    [0xc8] = {IPT_VMCS, 2, 5},
    [0xe2] = {IPT_EXSTOP, 2, 0},
    [0xf3] = {IPT_OVF, 2, 0},
};

static uint64_t low_bytes(unsigned count)
{
    return count < sizeof(uint64_t) ? (1ULL << 8 * count) - 1 : UINT64_MAX;
}

static uint64_t load_payload(const uint8_t *bytes, size_t available, unsigned count)
{
    uint64_t value = 0;

    if (available >= sizeof(value)) {
        return load64(bytes) & low_bytes(count);
    }
    while (count-- > 0) {
        value = value << 8 | bytes[count];
    }
    return value;
}

static bool is_psb(const uint8_t *bytes)
{
    return load64(bytes) == PSB_WORD && load64(bytes + sizeof(uint64_t)) == PSB_WORD;
}

/* The highest bit that is set marks where the bits begin. */
static bool split_tnt(struct ipt_packet *packet)
{
    if (packet->value == 0) {
        return false;
    }
    packet->detail = (uint16_t)(63 - __builtin_clzll(packet->value));
    packet->value ^= 1ULL << packet->detail;
    return true;
}

/* Five bits in the first byte and seven in each other, with a bit that says if one more follows. */
static enum ipt_packet_status read_cyc(const uint8_t *bytes, size_t size, struct ipt_packet *packet)
{
    *packet = (struct ipt_packet){.type = IPT_CYC, .size = 1, .value = bytes[0] >> 3};
    for (bool goes_on = bytes[0] & 4; goes_on; goes_on = bytes[packet->size++] & 1) {
        if (packet->size == MOST_CYC_BYTES) {
            return IPT_PACKET_BAD;
        }
        if (packet->size == size) {
            return IPT_PACKET_CUT;
        }
        packet->value |= (uint64_t)(bytes[packet->size] >> 1) << (7 * packet->size - 2);
    }
    return IPT_PACKET_OK;
}

static void update_ip(struct ipt_context *context, const struct ipt_packet *packet)
{
    context->last_ip = packet->detail == IPT_IP_SIGNED_48
                           ? (uint64_t)((int64_t)(packet->value << 16) >> 16)
                           : (context->last_ip & ~low_bytes(packet->size - 1U)) | packet->value;
}

/* Takes the payload apart. Returns false if the packet is not sound. */
static bool interpret(const uint8_t *bytes, struct ipt_context *context, struct ipt_packet *packet)
{
    const uint64_t payload = packet->value;

    switch (packet->type) {
    case IPT_TIP ... IPT_FUP:
        packet->detail = bytes[0] >> 5;
        update_ip(context, packet);
        break;
    case IPT_TNT:
        return split_tnt(packet);
    case IPT_MODE_EXEC:
        packet->type = payload >> MODE_LEAF_SHIFT == 0 ? IPT_MODE_EXEC : IPT_MODE_TSX;
        packet->value &= LOW_5_BITS;
        packet->owns_fup = packet->type == IPT_MODE_EXEC || !(payload & IPT_TSX_ABORT);
        return payload >> MODE_LEAF_SHIFT <= 1;
    case IPT_PSB:
        if (!is_psb(bytes)) {
            return false;
        }
        __attribute__((fallthrough));
    case IPT_OVF:
        *context = (struct ipt_context){0};
        break;
    case IPT_PIP:
        packet->value = payload >> 1 << 5;
        packet->detail = payload & 1;
        break;
    case IPT_VMCS:
        packet->value = payload << 12;
        break;
    case IPT_TMA:
        packet->value = payload & UINT16_MAX;
        packet->detail = payload >> 24 & 0x1ff;
        break;
    case IPT_CBR:
        packet->value = payload & UINT8_MAX;
        break;
    case IPT_PTW:
        packet->detail = packet->size - 2U;
        packet->owns_fup = bytes[1] & HAS_IP;
        break;
    case IPT_BBP:
        packet->value = payload & LOW_5_BITS;
        context->item_size = payload & BBP_SMALL_ITEMS ? sizeof(uint32_t) : sizeof(uint64_t);
        packet->detail = context->item_size;
        break;
    case IPT_BIP:
        packet->detail = bytes[0] >> 3;
        break;
    case IPT_BEP:
        context->item_size = 0;
        __attribute__((fallthrough));
    case IPT_EXSTOP:
        packet->owns_fup = bytes[1] & HAS_IP;
        break;
    case IPT_CFE:
        packet->value = payload >> 8;
        packet->detail = payload & LOW_5_BITS;
        packet->owns_fup = payload & HAS_IP;
        break;
    case IPT_EVD:
        packet->detail = bytes[2] & 0x3f;
        break;
    case IPT_TRIG:
        packet->owns_fup = payload & HAS_IP;
        break;
    case IPT_MNT:
        return bytes[2] == OPCODE_MNT;
    default:
        break;
    }
    return true;
}

enum ipt_packet_status ipt_packet_read(const uint8_t *bytes, size_t size,
                                       struct ipt_context *context, struct ipt_packet *packet)
{
    struct shape shape = by_first_byte[bytes[0]];

    if (context->item_size != 0 && bytes[0] % 8 == 4) {
        shape = (struct shape){IPT_BIP, 1, context->item_size};
    } else if (ipt_is_short_tnt(bytes[0])) {
        *packet = (struct ipt_packet){.type = IPT_TNT, .size = 1, .value = bytes[0] >> 1};
        split_tnt(packet);
        return IPT_PACKET_OK;
    } else if (bytes[0] % 4 == 3) {
        return read_cyc(bytes, size, packet);
    } else if (bytes[0] == OPCODE_ESCAPE) {
        if (size == 1) {
            return IPT_PACKET_CUT;
        }
        shape = by_second_byte[bytes[1]];
    } else if (shape.type == IPT_TRIG && size > 1 && (bytes[1] & TRIG_HAS_COUNT)) {
        shape.payload += sizeof(uint16_t);
    }
    if (shape.header == 0) {
        return IPT_PACKET_BAD;
    }
    if (size < (size_t)shape.header + shape.payload) {
        return IPT_PACKET_CUT;
    }
    *packet = (struct ipt_packet){
        .type = shape.type,
        .size = (uint8_t)(shape.header + shape.payload),
        .value = load_payload(bytes + shape.header, size - shape.header, shape.payload),
    };
    return interpret(bytes, context, packet) ? IPT_PACKET_OK : IPT_PACKET_BAD;
}

typedef uint32_t lanes_t __attribute__((vector_size(PSB_SWEEP)));

/* Whether any word of these bytes may be part of a PSB. It is a few vector instructions. */
static bool may_hold_psb(const uint8_t *bytes)
{
    lanes_t lanes;

    __builtin_memcpy(&lanes, bytes, sizeof(lanes));
    return __builtin_reduce_or((lanes == (uint32_t)PSB_WORD) |
                               (lanes == (uint32_t)(PSB_WORD >> 8))) != 0;
}

/*
 * A PSB's pairs fill the word that lies eight bytes on from any of eight starts, so one look rules
 * all those out. A payload may end in the same pair, so of a longer row the PSB is the end.
 */
bool ipt_find_psb(const uint8_t *bytes, size_t size, bool is_end, size_t *skipped)
{
    const size_t needed = IPT_PSB_SIZE + (is_end ? 0 : sizeof(uint16_t));
    size_t start = 0;

    while (size - start >= needed) {
        const uint64_t word = load64(bytes + start + sizeof(word));
        const uint8_t *end = bytes + start + IPT_PSB_SIZE;

        if (size - start >= needed + PSB_SWEEP && !may_hold_psb(bytes + start + sizeof(word))) {
            start += PSB_SWEEP;
        } else if (word != PSB_WORD && word != __builtin_bswap64(PSB_WORD)) {
            start += sizeof(word);
        } else if (is_psb(bytes + start) && (bytes + size - end < 2 || load16(end) != PSB_PAIR)) {
            *skipped = start;
            return true;
        } else {
            start++;
        }
    }
    *skipped = is_end ? size : start;
    return false;
}

const char *ipt_packet_name(enum ipt_packet_type type)
{
#define NAME(type, name) name,
    static const char *const names[] = {IPT_PACKET_TYPES(NAME)};

    return names[type];
}
