/* Short traces, with their code and their path. Several have tripped other decoders. */
#include "sim/pt/tests/bytes.h"
#include "sim/pt/tests/decoders.h"
#include "sim/tests/test.h"

#define BASE 0x1000

struct example {
    const char *name;
    struct subject subject;
    const char *path; /* offsets */
    struct ipt_gap gap;
};

#define SUBJECT(trace, code)   {BYTES(trace), BYTES(code), .base = BASE}
#define GAP(cause, offset, at) {IPT_GAP_##cause, offset, true, BASE + (at)}

#define CALLER   "\xe8\2\0\0\0\x90\x90\x90\xc3" /* call 7; nop; nop; 7: nop; ret */
#define BRANCHER "\x90\x74\1\x90\x90\x0f\5"     /* nop; jz 4; nop; 4: nop; syscall */

static const struct example examples[] = {
    {"bits come before a stop with no address",
     SUBJECT(START("\0") TAKEN PGD_NO_IP, BRANCHER),
     "0 1 4 5 ",
     {0}},
    {"a pause does not decide about a return",
     SUBJECT(START("\0") STOP_AT("\x08") PGE("\x08") TAKEN STOP_AT("\6"), CALLER),
     "0 7 8 5 ",
     {0}},
    {"a filter places a stop at a direct jump",
     {BYTES(START("\0") PGD_NO_IP), BYTES("\xeb\0\xeb\0\x90\xc3"), BASE,
      .filter = {BASE, BASE + 3}},
     "0 2 ",
     {0}},
    {"an address places a stop", SUBJECT(START("\0") PGD("\7"), CALLER), "0 ", {0}},
    {"a write to CR3 may stop it",
     SUBJECT(START("\0") PGD_NO_IP, "\x0f\x22\xd8\x90\xc3"),
     "0 ",
     {0}},
    {"erratum BDM70", SUBJECT(START("\4") PGE("\4") PGD_NO_IP, BRANCHER), "4 5 ", {0}},
    {"a fetch that faults needs no code",
     SUBJECT(START("\0") FUP("\1") TIP("\0") STOP_AT("\1"), "\x90"),
     "0 0 ",
     {0}},
    {"the mode changes with the next address",
     SUBJECT(START("\0") MODE_32 TIP("\0") PGD_NO_IP, "\x48\xcb"),
     "0 0 1 ",
     {0}},
    {"a transaction's FUP is no branch",
     SUBJECT(START("\0") "\x99\x21" FUP("\0") TAKEN PGD_NO_IP, BRANCHER),
     "0 1 4 5 ",
     {0}},
    {"a block's items are no bits",
     SUBJECT(START("\0") "\2\x63\x81\4\6\6\6\6\2\x33" NOT_TAKEN PGD_NO_IP, BRANCHER),
     "0 1 3 4 5 ",
     {0}},
    {"an event's data is passed over",
     SUBJECT(START("\0") "\2\x53\0\6\6\6\6\6\6\6\6\2\x13\1\x0e" FUP("\1") TIP("\4") PGD_NO_IP,
             BRANCHER),
     "0 4 5 ",
     {0}},
    {"nothing is known behind the last packet", SUBJECT(START("\0") TAKEN, BRANCHER), "0 1 ", {0}},

    {"missing code", SUBJECT(START("\0") TAKEN TAKEN START("\1") STOP_AT("\2"), "\x90\x90\xe8"),
     "0 1 1 ", GAP(NO_CODE, 23, 2)},
    {"no instruction", SUBJECT(START("\0") TAKEN, "\x90\x0f\x0b"), "0 ", GAP(BAD_CODE, 23, 1)},
    {"16-bit code", SUBJECT(PSB MODE_16 FUP("\0") PSBEND TAKEN, BRANCHER), "", GAP(16_BIT, 23, 0)},
    {"a clear bit for a return",
     SUBJECT(START("\0") NOT_TAKEN TAKEN START("\5") STOP_AT("\6"), CALLER), "0 7 5 ",
     GAP(RETURN_NOT_TAKEN, 23, 8)},
    {"a return with no call", SUBJECT(START("\7") TAKEN, CALLER), "7 ",
     GAP(RETURN_WITHOUT_CALL, 23, 8)},
    {"a TIP for a condition", SUBJECT(START("\0") TIP("\4"), BRANCHER), "0 ", GAP(MISMATCH, 23, 1)},
    {"a PSB that the code does not reach", SUBJECT(START("\0") START("\4") PGD_NO_IP, BRANCHER),
     "0 4 5 ", GAP(MISMATCH, 44, 1)},
    {"a loop with no way out", SUBJECT(START("\0") TAKEN, "\xeb\xfe"), "0 ",
     GAP(ENDLESS_LOOP, 23, 0)},
    {"an overflow", SUBJECT(START("\0") NOT_TAKEN OVF FUP("\5") PGD_NO_IP, BRANCHER), "0 1 5 ",
     GAP(OVERFLOW, 24, 3)},
    {"a PSB with no PSBEND",
     SUBJECT(PSB FUP("\0") TAKEN START("\4") PGD_NO_IP, BRANCHER),
     "4 5 ",
     {IPT_GAP_NO_PSBEND, 19, false, 0}},
    {"a reserved packet", SUBJECT(START("\0") "\xad" START("\4") PGD_NO_IP, BRANCHER), "4 5 ",
     GAP(BAD_PACKET, 23, 0)},
    {"a cut packet", SUBJECT(START("\0") "\x2d\4", BRANCHER), "", GAP(CUT_PACKET, 23, 0)},
    {"a TIP with no address", SUBJECT(START("\4") "\x0d", BRANCHER), "", GAP(NO_ADDRESS, 23, 4)},
    {"bits while tracing is off",
     SUBJECT(PSB PSBEND TAKEN, BRANCHER),
     "",
     {IPT_GAP_MISPLACED_PACKET, 18, false, 0}},
};

static void assert_gap(const struct decoded *decoded, const struct ipt_gap *gap)
{
    assert_string_equal(ipt_cause_text(decoded->first_gap.cause), ipt_cause_text(gap->cause));
    assert_int_equal(decoded->gap_count, gap->cause != IPT_NO_GAP);
    assert_int_equal(decoded->first_gap.offset, gap->offset);
    assert_int_equal(decoded->first_gap.has_address, gap->has_address);
    assert_int_equal(decoded->first_gap.address, gap->address);
}

static void check(void **state)
{
    const struct example *example = *state;
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GString) path = g_string_new(NULL);
    const struct decoded listed = decode_ours(&example->subject, 1, addresses);
    const struct decoded counted = decode_ours(&example->subject, SIZE_MAX, NULL);

    for (size_t i = 0; i < addresses->len; i++) {
        g_string_append_printf(path, "%x ",
                               (unsigned)(g_array_index(addresses, uint64_t, i) - BASE));
    }
    assert_string_equal(path->str, example->path);
    assert_int_equal(counted.instructions, addresses->len);
    assert_gap(&listed, &example->gap);
    assert_gap(&counted, &example->gap);
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(examples)];

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        tests[i] =
            (struct CMUnitTest){examples[i].name, check, .initial_state = (void *)&examples[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
