/* Our packet reader against libipt's, on random bytes behind every two-byte start. */
#include <intel-pt.h>

#include "cores/ipt/packet.h"
#include "sim/base/random.h"
#include "sim/tests/test.h"

static const enum ipt_packet_type our_types[] = {
    [ppt_pad] = IPT_PAD,         [ppt_psb] = IPT_PSB,   [ppt_psbend] = IPT_PSBEND,
    [ppt_fup] = IPT_FUP,         [ppt_tip] = IPT_TIP,   [ppt_tip_pge] = IPT_TIP_PGE,
    [ppt_tip_pgd] = IPT_TIP_PGD, [ppt_tnt_8] = IPT_TNT, [ppt_tnt_64] = IPT_TNT,
    [ppt_mode] = IPT_MODE_EXEC,  [ppt_pip] = IPT_PIP,   [ppt_vmcs] = IPT_VMCS,
    [ppt_cbr] = IPT_CBR,         [ppt_tsc] = IPT_TSC,   [ppt_tma] = IPT_TMA,
    [ppt_mtc] = IPT_MTC,         [ppt_cyc] = IPT_CYC,   [ppt_stop] = IPT_STOP,
    [ppt_ovf] = IPT_OVF,         [ppt_mnt] = IPT_MNT,   [ppt_exstop] = IPT_EXSTOP,
    [ppt_mwait] = IPT_MWAIT,     [ppt_pwre] = IPT_PWRE, [ppt_pwrx] = IPT_PWRX,
    [ppt_ptw] = IPT_PTW,
};

/* What libipt takes apart and we do not is left as ours. */
static struct ipt_packet translate(const struct pt_packet *packet, struct ipt_packet ours)
{
    const typeof(packet->payload) *payload = &packet->payload;

    ours.type = our_types[packet->type];
    ours.size = packet->size;
    switch (packet->type) {
    case ppt_fup ... ppt_tip_pgd:
        ours.value = payload->ip.ip;
        ours.detail = (uint16_t)payload->ip.ipc;
        break;
    case ppt_tnt_8:
    case ppt_tnt_64:
        ours.value = payload->tnt.payload;
        ours.detail = payload->tnt.bit_size;
        break;
    case ppt_mode:
        ours.type = payload->mode.leaf == pt_mol_exec ? IPT_MODE_EXEC : IPT_MODE_TSX;
        break;
    case ppt_pip:
        ours.value = payload->pip.cr3;
        ours.detail = payload->pip.nr;
        break;
    case ppt_tma:
        ours.value = payload->tma.ctc;
        ours.detail = payload->tma.fc;
        break;
    case ppt_vmcs:
    case ppt_tsc:
    case ppt_cyc:
    case ppt_mnt:
        ours.value = payload->tsc.tsc; /* Each has one word. */
        break;
    case ppt_cbr:
    case ppt_mtc:
        ours.value = payload->mtc.ctc; /* Each has one byte. */
        break;
    case ppt_ptw:
        ours.value = payload->ptw.payload;
        ours.owns_fup = payload->ptw.ip;
        break;
    case ppt_exstop:
        ours.owns_fup = payload->exstop.ip;
        break;
    default:
        break;
    }
    return ours;
}

static bool is_newer_than_libipt(enum ipt_packet_type type)
{
    return type == IPT_BBP || type == IPT_BEP || type == IPT_CFE || type == IPT_EVD ||
           type == IPT_TRIG;
}

/* Returns whether the bytes are a packet. */
static bool compare(uint8_t bytes[static IPT_PSB_SIZE])
{
    const struct pt_config config = {
        .size = sizeof(config), .begin = bytes, .end = bytes + IPT_PSB_SIZE};
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    struct ipt_packet ours = {0};
    struct pt_packet theirs;
    const bool we_read =
        ipt_packet_read(bytes, IPT_PSB_SIZE, &(struct ipt_context){0}, &ours) == IPT_PACKET_OK;

    pt_pkt_sync_set(decoder, 0);
    const bool they_read = pt_pkt_next(decoder, &theirs, sizeof(theirs)) > 0;

    pt_pkt_free_decoder(decoder);
    /* libipt also refuses a TMA whose reserved bits are set. */
    if (!they_read && (!we_read || is_newer_than_libipt(ours.type) || ours.type == IPT_TMA)) {
        return false;
    }
    const struct ipt_packet expected = they_read ? translate(&theirs, ours) : ours;

    if (we_read != they_read || ours.type != expected.type || ours.size != expected.size ||
        ours.value != expected.value || ours.detail != expected.detail ||
        ours.owns_fup != expected.owns_fup) {
        fail_msg("the readers differ on %016" G_GINT64_MODIFIER "x",
                 GUINT64_SWAP_LE_BE(load64(bytes)));
    }
    for (size_t size = 1; size < ours.size; size++) {
        assert_int_equal(
            ipt_packet_read(bytes, size, &(struct ipt_context){0}, &(struct ipt_packet){0}),
            IPT_PACKET_CUT);
    }
    return true;
}

static void packets_are_read_as_libipt_reads_them(void **state)
{
    struct random random = random_for(0, 0);
    unsigned packets = 0;

    for (unsigned start = 0; start <= UINT16_MAX; start++) {
        for (unsigned round = 0; round < ((uint8_t)start == 2 ? 600 : 1); round++) {
            uint8_t bytes[IPT_PSB_SIZE];

            random_fill(&random, bytes, sizeof(bytes));
            store16(bytes, (uint16_t)start);
            packets += compare(bytes);
        }
    }
    assert_true(packets > 50000);
}

static void a_psb_is_found_at_any_offset_and_behind_its_own_pattern(void **state)
{
    for (size_t offset = 0; offset < 40; offset++) {
        for (size_t pairs = 7; pairs <= 10; pairs++) {
            uint8_t bytes[64] = {0};
            size_t skipped;

            for (size_t i = 0; i < pairs; i++) {
                store16(bytes + offset + 2 * i, 0x8202);
            }
            assert_int_equal(ipt_find_psb(bytes, sizeof(bytes), true, &skipped), pairs >= 8);
            assert_int_equal(skipped,
                             pairs >= 8 ? offset + 2 * pairs - IPT_PSB_SIZE : sizeof(bytes));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_are_read_as_libipt_reads_them),
        cmocka_unit_test(a_psb_is_found_at_any_offset_and_behind_its_own_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
