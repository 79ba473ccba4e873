/*
 * The client in the place of another, in an exchange with a ReactOS kernel. It must send the same
 * bytes.
 */
#include "sim/base/text.h"
#include "sim/tests/test.h"
#include "vmtests/kd/requests.h"

enum {
    SKIPPED = 77
};

#define KERNEL_BASE 0xffffffff80800000U

static char **lines;
static size_t offset; /* in the current one's hex */
static GString *printed;

static bool is_turn_of(const char *direction)
{
    return *lines && g_str_has_prefix(*lines, direction);
}

static int next_byte(void)
{
    const char *digits = *lines + strlen("T>H ") + offset;

    g_assert(*lines);

    const int byte = text_hex_pair(digits);

    offset = g_ascii_isxdigit(digits[2]) ? offset + 2 : 0;
    lines += offset == 0;
    return byte;
}

static void send_bytes(void *context, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        assert_true(is_turn_of("H>T"));
        assert_int_equal(((const uint8_t *)bytes)[i], next_byte());
    }
}

static int receive_byte(void *context, unsigned milliseconds)
{
    assert_true(is_turn_of("T>H"));
    return next_byte();
}

static int64_t stand_still(void)
{
    return 0;
}

static void on_print(void *context, const char *text, size_t size)
{
    g_string_append_len(printed, text, (gssize)size);
}

static void follow_the_boot(struct kd_client *client)
{
    size_t loads = 0;

    while (is_turn_of("T>H")) {
        kd_poll(client, 0);
        if (client->is_stopped) {
            assert_int_equal(client->stop.change.api, KD_MODULE);
            assert_true(loads++ != 0 || client->stop.change.module.base == KERNEL_BASE);
            kd_continue(client, KD_HANDLED);
        }
    }
    assert_true(loads > 2);
    assert_contains(printed->str, "ReactOS 0.5-SVN");
    assert_true(g_str_has_suffix(printed->str, "init: DONE\n"));
}

static void it_follows_the_capture_to_its_end(void **state)
{
    static struct kd_client client = {
        {send_bytes, receive_byte, NULL}, stand_still, .on_print = on_print};
    struct kd_manipulation too_long = {.api = KD_READ_MEMORY};
    struct kd_registers registers;
    struct kd_version version;
    char start[16];

    follow_the_boot(&client);
    assert_true(kd_break_in(&client, NULL));
    assert_int_equal(client.stop.change.exception.code, KD_BREAKPOINT_CODE);
    assert_true(kd_get_version(&client, &version, NULL));
    assert_int_equal(version.build, 3790);
    assert_int_equal(version.kernel_base, KERNEL_BASE);
    assert_int_equal(kd_pointer_size(&version), 4);
    assert_true(kd_read(&client, KD_READ_MEMORY, KERNEL_BASE, start, sizeof(start), NULL));
    assert_memory_equal(start, "MZ", 2);
    assert_true(kd_get_registers(&client, &version, &registers, NULL));
    assert_int_equal(registers.ip, client.stop.change.ip);

    too_long.memory.address = KERNEL_BASE;
    too_long.memory.size = KD_MAX_PAYLOAD;
    assert_true(kd_request(&client, too_long, NULL, 0, NULL));
    assert_int_equal(client.reply.manipulation.memory.done, KD_MAX_TRANSFER);

    assert_true(kd_reset(&client, NULL));
    kd_continue(&client, KD_HANDLED);
    kd_poll(&client, 0);
    assert_int_equal(client.sends_left, 0);
    assert_null(*lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_follows_the_capture_to_its_end)};
    g_autofree char *path =
        g_build_filename(g_getenv("NTSIM_CORPUS") ?: "", "kd-capture-x86.txt", NULL);
    g_autofree char *text = NULL;

    if (!g_getenv("NTSIM_CORPUS") || !g_file_get_contents(path, &text, NULL, NULL)) {
        g_print("Skipped: NTSIM_CORPUS names no folder with kd-capture-x86.txt.\n");
        return SKIPPED;
    }
    g_auto(GStrv) all = g_strsplit(g_strchomp(text), "\n", -1);
    g_autoptr(GString) output = g_string_new(NULL);

    lines = all;
    printed = output;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
