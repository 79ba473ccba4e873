/* Listing an Intel PT trace in pieces and counting it in one go must agree, on the gaps too. */
#include "sim/fuzz/readers/ipt.h"

#include "sim/fuzz/readers/target.h"
#include "sim/pt/tests/decoders.h"

enum {
    PIECE = 7
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < IPT_FUZZ_CODE_SIZE) {
        return -1;
    }
    const struct subject subject = {data + IPT_FUZZ_CODE_SIZE, size - IPT_FUZZ_CODE_SIZE, data,
                                    IPT_FUZZ_CODE_SIZE, .base = IPT_FUZZ_BASE};
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const struct decoded listed = decode_ours(&subject, PIECE, addresses);
    const struct decoded counted = decode_ours(&subject, SIZE_MAX, NULL);

    assert(counted.instructions == addresses->len && listed.instructions == addresses->len);
    assert(counted.gap_count == listed.gap_count);
    assert(counted.first_gap.cause == listed.first_gap.cause);
    assert(counted.first_gap.offset == listed.first_gap.offset);
    assert(counted.first_gap.address == listed.first_gap.address);
    for (size_t i = 0; i < addresses->len; i++) {
        assert(g_array_index(addresses, uint64_t, i) - IPT_FUZZ_BASE < IPT_FUZZ_CODE_SIZE);
    }
    return 0;
}
