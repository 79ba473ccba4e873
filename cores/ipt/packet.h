/* Intel PT's packets, after the chapter "Intel Processor Trace" of the Intel SDM, volume 3. */
#pragma once

#include "cores/base/bytes.h"

enum {
    IPT_PSB_SIZE = 16, /* No packet is longer. */
    IPT_OPCODE_TIP = 0x0d,
};

/* Each with its name, and what `value` and `detail` hold. */
#define IPT_PACKET_TYPES(TYPE)                                                                     \
    TYPE(PAD, "pad")                                                                               \
    TYPE(TNT, "tnt")             /* the bits, with the oldest highest; their count */              \
    TYPE(TIP, "tip")             /* the address's low bytes; enum ipt_ip_form */                   \
    TYPE(TIP_PGE, "tip.pge")     /* likewise */                                                    \
    TYPE(TIP_PGD, "tip.pgd")     /* likewise */                                                    \
    TYPE(FUP, "fup")             /* likewise */                                                    \
    TYPE(MODE_EXEC, "mode.exec") /* enum ipt_mode_bit */                                           \
    TYPE(MODE_TSX, "mode.tsx")   /* likewise */                                                    \
    TYPE(PSB, "psb")                                                                               \
    TYPE(PSBEND, "psbend")                                                                         \
    TYPE(OVF, "ovf")                                                                               \
    TYPE(STOP, "stop")                                                                             \
    TYPE(PIP, "pip")   /* CR3; 1 in a virtual machine */                                           \
    TYPE(VMCS, "vmcs") /* its address */                                                           \
    TYPE(TSC, "tsc")   /* the counter's low 56 bits */                                             \
    TYPE(TMA, "tma")   /* the crystal clock's low 16 bits; the fast counter */                     \
    TYPE(MTC, "mtc")   /* 8 bits of the crystal clock */                                           \
    TYPE(CYC, "cyc")   /* cycles */                                                                \
    TYPE(CBR, "cbr")   /* the ratio of the core's clock to the bus's */                            \
    TYPE(PTW, "ptw")   /* the operand; its size */                                                 \
    TYPE(BBP, "bbp")   /* the block's type; the size of its items */                               \
    TYPE(BIP, "bip")   /* the item; its number */                                                  \
    TYPE(BEP, "bep")                                                                               \
    TYPE(EXSTOP, "exstop")                                                                         \
    TYPE(CFE, "cfe")     /* the vector; the event's type */                                        \
    TYPE(EVD, "evd")     /* the data; its type */                                                  \
    TYPE(MWAIT, "mwait") /* From here on, the payload as it is. */                                 \
    TYPE(PWRE, "pwre")                                                                             \
    TYPE(PWRX, "pwrx")                                                                             \
    TYPE(MNT, "mnt")                                                                               \
    TYPE(TRIG, "trig")

enum ipt_packet_type {
#define IPT_ENUMERATOR(type, name) IPT_##type,
    IPT_PACKET_TYPES(IPT_ENUMERATOR)
#undef IPT_ENUMERATOR
};

/* How a packet's address is made from its payload and the last address. */
enum ipt_ip_form {
    IPT_IP_SUPPRESSED = 0,
    IPT_IP_LOW_16 = 1,
    IPT_IP_LOW_32 = 2,
    IPT_IP_SIGNED_48 = 3,
    IPT_IP_LOW_48 = 4,
    IPT_IP_WHOLE = 6,
};

enum ipt_mode_bit {
    IPT_EXEC_64 = 1,
    IPT_EXEC_32 = 2,
    IPT_TSX_INSIDE = 1,
    IPT_TSX_ABORT = 2,
};

struct ipt_packet {
    enum ipt_packet_type type;
    uint8_t size;
    bool owns_fup; /* The next FUP tells where this happened, and is no branch. */
    uint16_t detail;
    uint64_t value;
};

/* What earlier packets leave for the reading of later ones. It starts as zeros. */
struct ipt_context {
    uint64_t last_ip;
    uint8_t item_size; /* 0 outside a block of BIPs */
};

enum ipt_packet_status {
    IPT_PACKET_OK,
    IPT_PACKET_CUT, /* The bytes end inside it. */
    IPT_PACKET_BAD,
};

/*
 * Reads the packet at `bytes`, where `size` is at least 1. Only success changes `context`, whose
 * `last_ip` is then the whole address of a packet that has one.
 */
enum ipt_packet_status ipt_packet_read(const uint8_t *bytes, size_t size,
                                       struct ipt_context *context, struct ipt_packet *packet);

static inline bool ipt_packet_has_ip(const struct ipt_packet *packet)
{
    return packet->type >= IPT_TIP && packet->type <= IPT_FUP &&
           packet->detail != IPT_IP_SUPPRESSED;
}

/* Outside a block of BIPs, such a byte is a TNT packet: a stop bit, up to six bits, and a zero. */
static inline bool ipt_is_short_tnt(uint8_t byte)
{
    return byte % 2 == 0 && byte > 2;
}

/*
 * A short cut for the TIPs with two to six bytes of address. It updates `*address`
 * and returns the packet's size, or 0 for any other packet. There must be nine bytes.
 */
static inline unsigned ipt_read_tip(const uint8_t *bytes, uint64_t *address)
{
    const unsigned form = bytes[0] >> 5;

    if (bytes[0] % 32 != IPT_OPCODE_TIP || form == IPT_IP_SUPPRESSED || form > IPT_IP_LOW_48) {
        return 0;
    }
    const unsigned size = 2 * (form < 3 ? form : 3);
    const unsigned rest = 64 - 8 * size;
    const uint64_t high = load64(bytes + 1) << rest;

    *address = form == IPT_IP_SIGNED_48 ? (uint64_t)((int64_t)high >> rest)
                                        : (*address & UINT64_MAX << 8 * size) | high >> rest;
    return 1 + size;
}

/*
 * Looks for a PSB, and returns whether there is one at `*skipped`. If not, none can start before
 * `*skipped`, whatever bytes follow. `is_end` says that none do.
 */
bool ipt_find_psb(const uint8_t *bytes, size_t size, bool is_end, size_t *skipped);

const char *ipt_packet_name(enum ipt_packet_type type);
