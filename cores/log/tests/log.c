#include "cores/log/reader.h"
#include "cores/log/record.h"
#include "cores/log/writer.h"
#include "cores/tests/test.h"

enum {
    CPUS = 2,
    SLOTS = 8,
    DATA_SLOTS = 512,
};

static _Alignas(LOG_CACHE_LINE) uint8_t memory[2048];
static struct log_buffer *const buffer = (struct log_buffer *)memory;
static struct log_reader reader;
static struct log_event seen[CPUS * SLOTS];
static size_t seen_count;

/* These are too large for a kernel's stack. */
static _Alignas(LOG_CACHE_LINE) uint8_t data_memory[DATA_SLOTS * sizeof(struct log_slot) + 1024];
static struct log_buffer *const data_buffer = (struct log_buffer *)data_memory;
static uint8_t given[LOG_MAX_DATA];
static uint8_t taken[LOG_MAX_DATA];
static uint8_t record[LOG_MAX_RECORD_SIZE];

static void start_at(uint32_t position)
{
    log_buffer_init(buffer, CPUS, SLOTS);
    buffer->rings[0].head = position;
    buffer->rings[0].limit = position + SLOTS;
    assert_true(log_reader_open(&reader, memory, log_buffer_size(CPUS, SLOTS)));
}

static bool put(uint8_t cpu, uint64_t time)
{
    return log_write(
        buffer, &(struct log_event){time, time * 3, 5, 4, 8, cpu, LOG_RETURN, 0, {0}, 0, NULL});
}

static void collect(void *context, const struct log_event *event)
{
    seen[seen_count++] = *event;
}

static size_t drain(void (*how)(struct log_reader *, log_consumer *, void *))
{
    seen_count = 0;
    how(&reader, collect, NULL);
    return seen_count;
}

static void rings_merge_in_time_order(void **state)
{
    start_at(0);
    put(0, 10);
    put(0, 40);
    put(1, 20);
    put(1, 30);
    assert_int_equal(drain(log_reader_drain), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(seen[i].time, 10 * (i + 1));
        assert_int_equal(seen[i].value, 30 * (i + 1));
        assert_int_equal(seen[i].cpu, i == 1 || i == 2);
        assert_true(seen[i].probe == 5 && seen[i].pid == 4 && seen[i].tid == 8);
    }
    assert_int_equal(drain(log_reader_drain), 0);
}

static void a_full_ring_counts_what_it_drops_also_across_the_wrap(void **state)
{
    start_at(UINT32_MAX - 10);
    for (uint64_t round = 0; round < 4; round++) {
        for (uint64_t i = 0; i < SLOTS + 3; i++) {
            assert_int_equal(put(0, round * 100 + i), i < SLOTS);
        }
        assert_int_equal(drain(log_reader_drain), SLOTS);
        assert_int_equal(seen[SLOTS - 1].time, round * 100 + SLOTS - 1);
    }
    assert_int_equal(log_reader_lost(&reader), 4 * 3);
}

static void events_behind_a_torn_slot_survive_a_crash(void **state)
{
    start_at(0);
    put(0, 1);
    buffer->rings[0].head++; /* This writer died before it filled its slot. */
    put(0, 3);
    assert_int_equal(drain(log_reader_drain), 1);
    assert_int_equal(drain(log_reader_finish), 1);
    assert_int_equal(seen[0].time, 3);
    assert_int_equal(log_reader_lost(&reader), 1);
}

/* Each argument is what the stamp of its slot will be, one lap later. */
static void arguments_survive_the_wrap_and_never_pass_for_events(void **state)
{
    start_at(UINT32_MAX - 20);
    for (uint32_t round = 0; round < 60; round++) {
        struct log_event event = {.kind = LOG_ENTRY, .argument_count = round % 17};
        const uint32_t head = buffer->rings[0].head;

        for (uint32_t i = 0; i < event.argument_count; i++) {
            event.arguments[i] = head + SLOTS + 2 + i * sizeof(uintptr_t) / sizeof(struct log_slot);
        }
        assert_true(log_write(buffer, &event));
        assert_int_equal(drain(log_reader_drain), 1);
        assert_int_equal(seen[0].argument_count, event.argument_count);
        assert_memory_equal(seen[0].arguments, event.arguments,
                            event.argument_count * sizeof(uint64_t));

        buffer->rings[0].head++; /* A writer has only just begun. */
        assert_int_equal(drain(log_reader_drain), 0);
        buffer->rings[0].head--;
    }
}

static void a_scribbled_buffer_does_not_mislead_the_reader(void **state)
{
    start_at(0);
    put(0, 1);
    buffer->rings[0].head = 1000000;
    buffer->slot_count = 1 << 19;
    assert_int_equal(drain(log_reader_finish), 1);
    assert_false(log_reader_open(&reader, memory, sizeof(memory)));
}

static void records_round_trip_and_reject_truncation(void **state)
{
    struct log_event previous = {0};
    struct log_event decoded = {0};
    uint64_t random = 7;

    for (unsigned i = 0; i < 2000; i++) {
        const uint64_t bits = test_random(&random);
        struct log_event event = {
            .time = previous.time + (bits >> (16 + i % 48)),
            .value = i % 3 ? bits >> i % 64 : 0,
            .probe = (uint32_t)bits % LOG_MAX_PROBES,
            .pid = i % 5 ? previous.pid : (uint32_t)bits,
            .tid = i % 7 ? previous.tid : UINT32_MAX - i,
            .cpu = (uint8_t)(i / 11 % LOG_MAX_CPUS),
            .kind = (uint8_t)(i % LOG_KIND_COUNT),
        };

        while (event.argument_count < i % (LOG_MAX_ARGUMENTS + 1)) {
            event.arguments[event.argument_count++] = test_random(&random) >> i % 64;
        }
        const size_t size = log_record_encode(&previous, &event, record);
        struct log_event scratch = decoded;

        assert_int_equal(log_record_decode(&scratch, record, size - 1), 0);
        assert_int_equal(log_record_decode(&decoded, record, size), size);
        assert_memory_equal(&decoded, &event, offsetof(struct log_event, argument_count) + 1);
        for (unsigned j = 0; j < event.argument_count; j++) {
            assert_true(decoded.arguments[j] == event.arguments[j]);
        }
    }
}

static void start_data_at(uint32_t position)
{
    log_buffer_init(data_buffer, 1, DATA_SLOTS);
    data_buffer->rings[0].head = position;
    data_buffer->rings[0].limit = position + DATA_SLOTS;
    assert_true(log_reader_open(&reader, data_memory, sizeof(data_memory)));
    reader.data = taken;
}

/* The number decides all of the event. Every eighth has the most data there can be. */
static struct log_event data_event(uint32_t number)
{
    uint64_t random = number + 1;
    struct log_event event = {
        .time = number,
        .probe = number,
        .kind = number % 3 ? LOG_ENTRY : LOG_MESSAGE,
        .data = given,
    };

    event.data_size = number % 8 ? (uint16_t)(test_random(&random) % (LOG_MAX_DATA >> number % 11))
                                 : LOG_MAX_DATA;
    for (size_t i = 0; i < event.data_size; i++) {
        given[i] = (uint8_t)test_random(&random);
    }
    while (event.kind == LOG_ENTRY && event.argument_count < number % (LOG_MAX_ARGUMENTS + 1)) {
        event.arguments[event.argument_count++] = (uintptr_t)test_random(&random);
    }
    return event;
}

static void check_data(void *context, const struct log_event *event)
{
    const struct log_event expected = data_event(event->probe);

    assert_int_equal(event->kind, expected.kind);
    assert_int_equal(event->argument_count, expected.argument_count);
    assert_memory_equal(event->arguments, expected.arguments,
                        expected.argument_count * sizeof(uint64_t));
    assert_int_equal(event->data_size, expected.data_size);
    assert_memory_equal(event->data, expected.data, expected.data_size);
    seen_count++;
}

static void data_survives_the_wrap_and_a_full_ring(void **state)
{
    uint32_t number = 0;

    start_data_at(UINT32_MAX - 5 * DATA_SLOTS);
    for (unsigned round = 1; round <= 40; round++) {
        struct log_event event = data_event(number++);
        size_t written = 0;

        for (; log_write(data_buffer, &event); event = data_event(number++)) {
            written++;
        }
        seen_count = 0;
        log_reader_drain(&reader, check_data, NULL);
        assert_true(written != 0 && seen_count == written);
        assert_int_equal(log_reader_lost(&reader), round);
    }
}

/* Each slot of the data starts with what its stamp would be, one lap later. */
static void data_never_passes_for_an_event(void **state)
{
    const struct log_event event = {.kind = LOG_MESSAGE, .data = given, .data_size = LOG_MAX_DATA};
    const uint32_t length = 1 + log_data_length(LOG_MAX_DATA);

    start_data_at(0);
    for (uint32_t slot = 2; slot < length; slot++) {
        store32(given + (slot - 1) * sizeof(struct log_slot) - sizeof(uint32_t),
                DATA_SLOTS + slot + 1);
    }
    assert_true(log_write(data_buffer, &event));
    assert_int_equal(drain(log_reader_drain), 1);
    data_buffer->rings[0].head += DATA_SLOTS; /* Writers reserved a lap, and died. */
    assert_int_equal(drain(log_reader_finish), 0);
}

static void check_bounds(void *context, const struct log_event *event)
{
    assert_true(event->data_size <= LOG_MAX_DATA && event->argument_count <= LOG_MAX_ARGUMENTS);
    assert_true(++seen_count <= DATA_SLOTS);
}

static void scribbles_on_data_stay_within_bounds(void **state)
{
    uint8_t *slots = data_memory + log_slots_offset(1, DATA_SLOTS, 0);
    uint64_t random = 11;
    size_t survivors = 0;

    for (uint32_t round = 0; round < 40; round++) {
        struct log_event event = data_event(round);

        start_data_at((uint32_t)test_random(&random));
        for (uint32_t number = round; log_write(data_buffer, &event);) {
            event = data_event(++number);
        }
        for (unsigned i = 0; i < 500; i++) {
            const size_t word = test_random(&random) % (DATA_SLOTS * sizeof(struct log_slot) / 4);

            store32(slots + 4 * word, (uint32_t)test_random(&random) >> i % 32);
        }
        seen_count = 0;
        log_reader_finish(&reader, check_bounds, NULL);
        survivors += seen_count;
    }
    assert_true(survivors > 40);
}

static void records_keep_data_and_reject_too_much(void **state)
{
    struct log_event previous = {0};
    struct log_event decoded = {0};

    for (uint32_t number = 0; number < 60; number++) {
        const struct log_event event = data_event(number);
        const size_t size = log_record_encode(&previous, &event, record);
        struct log_event scratch = decoded;

        assert_int_equal(log_record_decode(&scratch, record, size - 1), 0);
        assert_int_equal(log_record_decode(&decoded, record, size), size);
        check_data(NULL, &decoded);
        if (event.data_size == LOG_MAX_DATA) {
            record[size - LOG_MAX_DATA - 2]++; /* the size's low byte */
            assert_int_equal(log_record_decode(&scratch, record, sizeof(record)), 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_merge_in_time_order),
        cmocka_unit_test(a_full_ring_counts_what_it_drops_also_across_the_wrap),
        cmocka_unit_test(events_behind_a_torn_slot_survive_a_crash),
        cmocka_unit_test(arguments_survive_the_wrap_and_never_pass_for_events),
        cmocka_unit_test(a_scribbled_buffer_does_not_mislead_the_reader),
        cmocka_unit_test(records_round_trip_and_reject_truncation),
        cmocka_unit_test(data_survives_the_wrap_and_a_full_ring),
        cmocka_unit_test(data_never_passes_for_an_event),
        cmocka_unit_test(scribbles_on_data_stay_within_bounds),
        cmocka_unit_test(records_keep_data_and_reject_too_much),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
