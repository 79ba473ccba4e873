/*
 * Reading Intel PT's packets: one that is whole reads the same whatever follows, and no part of it
 * does.
 */
#include "cores/ipt/clock.h"
#include "sim/fuzz/readers/target.h"
#include "sim/pt/tests/bytes.h"

/* From a copy of just that size, so that ASan sees any read beyond it. */
static enum ipt_packet_status read_alone(const uint8_t *data, size_t size,
                                         struct ipt_context context, struct ipt_packet *packet)
{
    uint8_t *copy = malloc(size);

    assert(copy);

    const enum ipt_packet_status status =
        ipt_packet_read(memcpy(copy, data, size), size, &context, packet);

    free(copy);
    return status;
}

static size_t check_packet(const uint8_t *data, size_t size, struct ipt_context *context,
                           struct ipt_clock *clock)
{
    const struct ipt_context before = *context;
    struct ipt_packet packet;
    struct ipt_packet again;

    if (ipt_packet_read(data, size, context, &packet) != IPT_PACKET_OK) {
        assert(context->last_ip == before.last_ip && context->item_size == before.item_size);
        return 1;
    }
    assert(packet.size != 0 && packet.size <= size && packet.size <= IPT_PSB_SIZE);
    assert(read_alone(data, packet.size, before, &again) == IPT_PACKET_OK);
    assert(again.type == packet.type && again.value == packet.value &&
           again.detail == packet.detail);
    assert(packet.size == 1 ||
           read_alone(data, packet.size - 1U, before, &again) == IPT_PACKET_CUT);
    touch_text(ipt_packet_name(packet.type), IPT_PSB_SIZE);
    ipt_clock_update(clock, &packet);
    ipt_clock_now(clock);
    return packet.size;
}

/* Of a longer row of its pairs, the PSB is the end. */
static void check_search(const uint8_t *data, size_t size)
{
    const uint8_t *first = memmem(data, size, PSB, IPT_PSB_SIZE);
    size_t skipped;

    while (first && data + size - first >= IPT_PSB_SIZE + 2 &&
           memcmp(first + 2, PSB, IPT_PSB_SIZE) == 0) {
        first += 2;
    }
    assert(ipt_find_psb(data, size, true, &skipped) == (first != NULL));
    assert(skipped == (first ? (size_t)(first - data) : size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ipt_context context = {0};
    struct ipt_clock clock = {.rates = {size % 16, (uint32_t)size, (uint8_t)size}};

    for (size_t done = 0; done < size;) {
        done += check_packet(data + done, size - done, &context, &clock);
    }
    check_search(data, size);
    return 0;
}
