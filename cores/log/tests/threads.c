/* The logger on the host's own CPUs: several writers to each ring, and a reader beside them. */
#include <pthread.h>
#include <stdlib.h>

#include "cores/log/reader.h"
#include "cores/log/writer.h"
#include "cores/tests/test.h"

enum {
    CPUS = 2,
    SLOTS = 4096,
    WRITERS = 4,
    EVENTS = 200000,
};

static struct log_buffer *buffer;
static _Atomic uint64_t ticks;
static _Atomic unsigned finished;
static uint64_t next_value[WRITERS];
static uint64_t received;

static void *write_events(void *argument)
{
    const uint32_t id = (uint32_t)(uintptr_t)argument;

    for (uint32_t i = 0; i < EVENTS; i++) {
        log_write(buffer, &(struct log_event){
                              ++ticks, i, id, ~i, id, id % CPUS, LOG_RETURN, 0, {0}, 0, NULL});
    }
    finished++;
    return NULL;
}

static void check_event(void *context, const struct log_event *event)
{
    assert_int_equal(event->probe, event->tid);
    assert_int_equal(event->pid, ~(uint32_t)event->value);
    assert_true(event->value >= next_value[event->tid]);
    next_value[event->tid] = event->value + 1;
    received++;
}

static void every_event_is_whole_and_in_order_or_counted(void **state)
{
    pthread_t threads[WRITERS];
    struct log_reader reader;

    buffer = aligned_alloc(LOG_CACHE_LINE, log_buffer_size(CPUS, SLOTS));
    log_buffer_init(buffer, CPUS, SLOTS);
    assert_true(log_reader_open(&reader, buffer, log_buffer_size(CPUS, SLOTS)));
    for (uintptr_t i = 0; i < WRITERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, write_events, (void *)i), 0);
    }
    while (finished != WRITERS) {
        log_reader_drain(&reader, check_event, NULL);
    }
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    log_reader_finish(&reader, check_event, NULL);
    assert_true(received >= (uint64_t)CPUS * SLOTS);
    assert_int_equal(received + log_reader_lost(&reader), WRITERS * EVENTS);
    free(buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_event_is_whole_and_in_order_or_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
