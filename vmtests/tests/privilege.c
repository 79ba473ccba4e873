/*
 * Ring 3, address spaces and task switches. The expected lines follow from the Intel SDM, and QEMU
 * has to print them too.
 */
#include "sim/machine/deliver.h"
#include "sim/machine/simulator.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"
#include "vmtests/qemu/qemu.h"

enum {
    CONSOLE = 0xe9,
    MEMORY_SIZE = 16 << 20,
};

/*
 * The case, the vector, the error code, the offset of the saved ip, the saved cs, and ax. In long
 * mode QEMU 7.2 doubles the index in an error code that names a gate, hence the wildcard.
 */
static const char in_both_modes[] = "open_gate 002e 0000 0004 0023 0000\n"
                                    "closed_gate 000d 0?02 0001 0023 0000\n"
                                    "hlt 000d 0000 0001 0023 0000\n"
                                    "cli 000d 0000 0001 0023 0000\n"
                                    "cr3 000d 0000 0001 0023 0000\n"
                                    "rdmsr 000d 0000 0001 0023 0000\n"
                                    "in 000d 0000 0001 0023 0000\n"
                                    "out 000d 0000 0001 0023 0000\n"
                                    "outs 000d 0000 0001 0023 0000\n"
                                    "ud2 0006 0000 0001 0023 0000\n"
                                    "private_read 000e 0005 0001 0023 0000\n"
                                    "read_only_write 000e 0007 0001 0023 0000\n"
                                    "unmapped_read 000e 0004 0001 0023 0000\n"
                                    "misaligned 000d 0000 0001 0023 0000\n"
                                    "no_execute 000e 0015 0000 0023 0000\n"
                                    "single_step 0001 0000 0009 0023 0001\n"
                                    "timer 0040 0000 0000 0023 0000\n"
                                    "task_priority 0040 0000 0002 0008 0001\n"
                                    "nmi 0002 0000 0002 0023 0000\n"
                                    "space_a 002e 0000 0004 0023 0001\n"
                                    "space_b 000d 0000 0000 0023 0000\n"
                                    "space_a 002e 0000 0004 0023 0001\n"
                                    "space_b 000d 0000 0000 0023 0000\n"
                                    "space_a 002e 0000 0004 0023 0001\n"
                                    "remapped 000d 0000 0000 0023 0000\n"
                                    "reused 002e 0000 0004 0023 0002\n"
                                    "reused 000d 0000 0000 0023 0000\n"
                                    "reused 002e 0000 0004 0023 0003\n"
                                    "in_ring0 002e 0000 0004 0008 00ff\n"
                                    "in_ring3 000d 0000 0000 0023 0000\n"
                                    "in_ring0 002e 0000 0004 0008 00ff\n"
                                    "in_ring3 000d 0000 0000 0023 0000\n";

static const char in_long_mode[] = "syscall_off 0006 0000 0001 0023 0000\n"
                                   "get_cs 002e 0000 000b 0023 0008\n"
                                   "get_ss 002e 0000 000b 0023 0010\n"
                                   "get_flags 002e 0000 000b 0023 0000\n"
                                   "get_gs_data 002e 0000 000b 0023 3130\n"
                                   "step_over_syscall 0001 0000 000e 0023 0000\n"
                                   "sysret 000d 0000 0001 0023 0000\n"
                                   "swapgs 000d 0000 0001 0023 0000\n";

/* What the double-fault task sees. */
static const char in_protected_mode[] = "flags 4000\n"
                                        "error_code 0000\n"
                                        "cr0 0019\n"
                                        "tr 0038\n"
                                        "back_link 0028\n"
                                        "old_ip 0000\n"
                                        "old_ax 1234\n"
                                        "old_sp 4100\n"
                                        "old_type 008b\n"
                                        "new_type 008b\n"
                                        "window 80e4\n"
                                        "fpu 0007 0000 0000 0008 0000\n";

struct guest {
    struct machine *(*create)(const struct machine_config *config, GError **error);
    const char *image;
    const char *last_lines;
    const char *last_obstacle;
};

static void on_console(void *context, uint16_t port, const uint8_t *bytes, size_t size)
{
    g_string_append_len(context, (const char *)bytes, (gssize)size);
}

static void check_lines(const char *text, const char *expected)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_auto(GStrv) patterns = g_strsplit(expected, "\n", -1);

    for (size_t i = 0; lines[i] && patterns[i]; i++) {
        if (!g_pattern_match_simple(patterns[i], lines[i])) {
            fail_msg("expected \"%s\", but the guest printed \"%s\"", patterns[i], lines[i]);
        }
    }
    assert_int_equal(g_strv_length(lines), g_strv_length(patterns));
}

/* The history must be good enough for a post-mortem to find why the double fault failed. */
static void check_shutdown(struct machine *machine, const struct guest *guest)
{
    g_autofree struct machine_state *state = g_new0(struct machine_state, 1);
    struct delivery delivery;

    assert_true(machine->operations->stop(machine, state, NULL));

    const struct history_entry *last = history_get(&machine->histories[0], 0);
    assert_non_null(last);
    assert_true(cpu_event_is(&last->event, VECTOR_DF));
    assert_int_equal(last->registers.ds.selector, 0x1b);
    assert_false(deliver_event(&state->memory, &last->registers, &last->event, &delivery));
    assert_string_equal(delivery.reason, guest->last_obstacle);
}

static void prints_what_the_sdm_says(void **state)
{
    const struct guest *guest = *state;
    g_autofree char *expected = g_strconcat(in_both_modes, guest->last_lines, NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GBytes) image = scratch_read(guest->image);
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    const struct machine_config config = {
        .cpu_count = 1,
        .memory_size = MEMORY_SIZE,
        .image = image,
        .modules = modules,
        .command_line = "",
        .max_instructions = 1000000,
        .max_seconds = 60,
        .consoles = {CONSOLE, CONSOLE + 1},
        .on_console = on_console,
        .context = output,
    };
    enum machine_status status;

    g_ptr_array_add(modules, image);

    struct machine *machine = guest->create(&config, NULL);
    assert_non_null(machine);
    while ((status = machine->operations->run(machine, NULL)) == MACHINE_RUNNING) {
    }
    check_lines(output->str, expected);
    assert_int_equal(status, MACHINE_TRIPLE_FAULT);
    check_shutdown(machine, guest);
    machine->operations->destroy(machine);
}

#define PROTECTED_MODE                                                                             \
    BUILT("tests/privilege32.bin"), in_protected_mode, "its task is busy with an earlier one"
#define LONG_MODE                                                                                  \
    BUILT("tests/privilege64.bin"), in_long_mode, "its gate lies beyond the IDT's limit"
#define TEST(name, ...)                                                                            \
    {                                                                                              \
        name, prints_what_the_sdm_says, NULL, NULL, &(struct guest)                                \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST("protected mode in the simulator", simulator_create, PROTECTED_MODE),
        TEST("protected mode in QEMU", qemu_create, PROTECTED_MODE),
        TEST("long mode in the simulator", simulator_create, LONG_MODE),
        TEST("long mode in QEMU", qemu_create, LONG_MODE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
