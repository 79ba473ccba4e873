/* The client and the target's link on a bad line. They take turns; time passes when both wait. */
#include "cores/kd/link.h"
#include "sim/tests/test.h"
#include "vmtests/kd/requests.h"

enum {
    SEEDS = 200,
    ROUNDS = 20,
    FAULT_CHANCE = 15, /* in a hundred, for each write */
    READ_SIZE = 5000,
};

static struct end {
    GByteArray *inbox;
    int64_t deadline;
} host, target;

static GMutex lock; /* Whoever runs holds it. */
static GCond changed;
static struct end *runner;
static int64_t clock_time;
static GRand *chance; /* NULL for a sound line */
static GString *printed;
static bool has_target;

static int64_t now(void)
{
    return clock_time;
}

static struct end *other_than(const struct end *end)
{
    return end == &host ? &target : &host;
}

/* A header has no checksum, so nothing could tell one valid type or id from another. */
static void send_bytes(void *context, const void *bytes, size_t size)
{
    GByteArray *inbox = other_than(context)->inbox;
    const int fault = chance && g_rand_int_range(chance, 0, 100) < FAULT_CHANCE
                          ? g_rand_int_range(chance, 0, 5)
                          : -1;
    const unsigned place = chance ? (unsigned)g_rand_int_range(chance, 0, (int)size) : 0;
    enum {
        DROPPED,
        REPEATED,
        CORRUPTED,
        CUT,
        NOISY,
    };

    if (fault == NOISY) {
        g_byte_array_append(inbox, (const uint8_t *)"i0 00", 5);
    }
    if (fault == REPEATED) { /* the same packet, whole */
        g_byte_array_append(inbox, bytes, (unsigned)size);
        g_byte_array_append(inbox, &(uint8_t){KD_TRAILER}, size > sizeof(struct kd_header));
    }
    if (fault != DROPPED) {
        g_byte_array_append(inbox, bytes, fault == CUT ? place : (unsigned)size);
    }
    if (fault == CORRUPTED) {
        inbox->data[inbox->len - 1 - place] ^= (uint8_t)(g_rand_int_range(chance, 1, 16) << 4);
    }
}

static void hand_over(struct end *own)
{
    runner = other_than(own);
    g_cond_broadcast(&changed);
    while (runner != own) {
        g_cond_wait(&changed, &lock);
    }
}

static int receive_byte(void *context, unsigned milliseconds)
{
    struct end *own = context;
    const struct end *other = other_than(own);

    own->deadline = clock_time + milliseconds * 1000LL;
    while (own->inbox->len == 0 && clock_time < own->deadline) {
        if (has_target && (other->inbox->len != 0 || other->deadline < own->deadline)) {
            clock_time = other->inbox->len != 0 ? clock_time : MAX(clock_time, other->deadline);
            hand_over(own);
        } else {
            clock_time = own->deadline;
        }
    }
    const int byte = own->inbox->len != 0 ? own->inbox->data[0] : -1;

    g_byte_array_remove_range(own->inbox, 0, byte >= 0);
    return byte;
}

static void on_print(void *context, const char *text, size_t size)
{
    g_string_append_len(printed, text, (gssize)size);
}

static void tell(struct kd_link *link, enum kd_type type, uint32_t api, size_t size)
{
    link->out.header = (struct kd_header){.type = (uint16_t)type, .size = (uint16_t)size};
    link->out.io.api = api;
    while (kd_link_send(link) != KD_DELIVERED) {
    }
}

/* Each byte of its memory is its address. */
static void serve(struct kd_link *link)
{
    while (kd_link_receive(link) && link->in.manipulation.api == KD_READ_MEMORY) {
        struct kd_manipulation *reply = &link->out.manipulation;

        *reply = link->in.manipulation;
        for (reply->memory.done = 0; reply->memory.done < reply->memory.size;
             reply->memory.done++) {
            link->out.bytes[sizeof(*reply) + reply->memory.done] =
                (uint8_t)(reply->memory.address + reply->memory.done);
        }
        tell(link, KD_MANIPULATE, KD_READ_MEMORY, sizeof(*reply) + reply->memory.done);
    }
}

/* Each round is a letter, a prompt, a file, and a stop. It prints what it is answered. */
static void *play_target(void *unused)
{
    struct kd_link link = {
        {send_bytes, receive_byte, &target}, KD_FIRST_ID | KD_SYNC_ID, .expected_id = KD_FIRST_ID};

    g_mutex_lock(&lock);
    for (int round = 0; round < ROUNDS; round++) {
        link.out.io.size = 1;
        link.out.bytes[sizeof(link.out.io)] = (uint8_t)('A' + round);
        tell(&link, KD_DEBUG_IO, KD_PROMPT, sizeof(link.out.io) + 1);
        kd_link_receive(&link);
        link.out.bytes[sizeof(link.out.io)] = link.in.bytes[sizeof(link.in.io)];
        tell(&link, KD_DEBUG_IO, KD_PRINT, sizeof(link.out.io) + 1);
        tell(&link, KD_FILE_IO, 0x3430, sizeof(link.out.file));
        kd_link_receive(&link);
        link.out.bytes[sizeof(link.out.io)] =
            link.in.file.status == KD_STATUS_UNSUCCESSFUL ? '-' : '+';
        tell(&link, KD_DEBUG_IO, KD_PRINT, sizeof(link.out.io) + 1);
        tell(&link, KD_STATE_CHANGE, KD_MODULE, sizeof(link.out.change));
        serve(&link);
    }
    has_target = false;
    runner = &host;
    g_cond_broadcast(&changed);
    g_mutex_unlock(&lock);
    return NULL;
}

static struct kd_client connect_client(void)
{
    g_byte_array_set_size(host.inbox, 0);
    g_byte_array_set_size(target.inbox, 0);
    g_string_truncate(printed, 0);
    target.deadline = clock_time;
    runner = &host;
    return (struct kd_client){{send_bytes, receive_byte, &host}, now, .on_print = on_print};
}

static void read_and_go_on(struct kd_client *client, uint64_t address)
{
    g_autoptr(GError) error = NULL;
    uint8_t bytes[READ_SIZE];

    if (!kd_read(client, KD_READ_MEMORY, address, bytes, sizeof(bytes), &error)) {
        fail_msg("%s", error->message);
    }
    for (size_t i = 0; i < sizeof(bytes); i++) {
        assert_int_equal(bytes[i], (uint8_t)(address + i));
    }
    kd_continue(client, KD_HANDLED);
}

static void everything_arrives_once_and_in_order(void **state)
{
    g_autoptr(GString) expected = g_string_new(NULL);
    uint64_t damaged = 0;

    for (int round = 0; round < ROUNDS; round++) {
        g_string_append_printf(expected, "%ci-", 'A' + round);
    }
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        struct kd_client client = connect_client();
        const int64_t limit = clock_time + 3600LL * G_USEC_PER_SEC;
        unsigned stops = 0;

        chance = g_rand_new_with_seed(seed);
        has_target = true;

        GThread *thread = g_thread_new("target", play_target, NULL);

        while (has_target && clock_time < limit) {
            kd_poll(&client, 100);
            if (client.is_stopped) {
                read_and_go_on(&client, stops++);
            }
        }
        assert_string_equal(printed->str, expected->str);
        assert_int_equal(stops, ROUNDS);
        assert_false(has_target);
        g_thread_join(thread);
        g_clear_pointer(&chance, g_rand_free);
        damaged += client.tally.damaged;
    }
    assert_true(damaged > SEEDS);
}

static void assert_diagnosis(const void *bytes, size_t size, const char *part)
{
    struct kd_client client = connect_client();
    g_autoptr(GError) error = NULL;

    g_byte_array_append(host.inbox, bytes, (unsigned)size);
    assert_false(kd_break_in(&client, &error));
    assert_contains(error->message, "did not answer a break-in in 30 seconds");
    assert_contains(error->message, part);
}

static void a_time_out_has_a_diagnosis(void **state)
{
    assert_diagnosis("", 0, "unless kernel debugging is switched on");
    assert_diagnosis("login: ", 7, "something else than a kernel debugger's packets");
    assert_diagnosis("0000\3\0\1\0\0\0\x80\x80\1\0\0\0\2\xaa", 18, "garbled: 1 of 1 packets");
    assert_diagnosis("iiii\4\0\0\0\0\0\x80\x80\0\0\0\0", 16, "slow or busy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_out_has_a_diagnosis),
        cmocka_unit_test(everything_arrives_once_and_in_order),
    };

    host.inbox = g_byte_array_new();
    target.inbox = g_byte_array_new();
    printed = g_string_new(NULL);
    g_mutex_lock(&lock);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
