/* One CPU's local APIC, in xAPIC mode. Its timer counts nanoseconds, as QEMU's does. */
#pragma once

#include "cores/base/bytes.h"

#define APIC_BASE  0xfee00000U
#define APIC_NEVER UINT64_MAX

/* Offsets in the APIC's page. */
enum apic_register {
    APIC_ID = 0x020,
    APIC_VERSION = 0x030,
    APIC_TASK_PRIORITY = 0x080,
    APIC_PROCESSOR_PRIORITY = 0x0a0,
    APIC_END_OF_INTERRUPT = 0x0b0,
    APIC_LOGICAL_ID = 0x0d0,
    APIC_DESTINATION_FORMAT = 0x0e0,
    APIC_SPURIOUS = 0x0f0,
    APIC_IN_SERVICE = 0x100,
    APIC_REQUESTED = 0x200,
    APIC_COMMAND = 0x300,
    APIC_DESTINATION = 0x310,
    APIC_LVT_TIMER = 0x320,
    APIC_LVT_PERFORMANCE = 0x340,
    APIC_LVT_ERROR = 0x370,
    APIC_TIMER_START = 0x380,
    APIC_TIMER_COUNT = 0x390,
    APIC_TIMER_DIVIDE = 0x3e0,
    APIC_REGISTER_LIMIT = 0x400,
};

enum apic_delivery {
    APIC_FIXED = 0,
    APIC_LOWEST_PRIORITY = 1,
    APIC_NMI = 4,
    APIC_INIT = 5,
    APIC_STARTUP = 6,
};

struct apic {
    uint32_t registers[APIC_REGISTER_LIMIT / 16];
    uint64_t timer_due; /* or APIC_NEVER */
};

/* The command register, unpacked. */
struct apic_message {
    enum apic_delivery delivery;
    uint8_t vector;
    const struct apic *sender;
};

void apic_reset(struct apic *apic, unsigned id);

uint32_t apic_read(const struct apic *apic, uint32_t offset, uint64_t now);

/* Returns true if the write sends `message`. */
bool apic_write(struct apic *apic, uint32_t offset, uint32_t value, uint64_t now,
                struct apic_message *message);

bool apic_is_addressed(const struct apic *apic, const struct apic_message *message);

/* CR8 is the upper half of the task priority. */
unsigned apic_cr8(const struct apic *apic);
void apic_set_cr8(struct apic *apic, unsigned cr8);

void apic_request(struct apic *apic, uint8_t vector);

/* Requests the vector in the table's entry for performance counters, and masks that entry. */
void apic_request_performance_interrupt(struct apic *apic);

/* Requests the timer's interrupt if it is due. */
void apic_advance(struct apic *apic, uint64_t now);

/* When the timer will next request an interrupt that is not already pending, or APIC_NEVER. */
uint64_t apic_next_request(const struct apic *apic);

bool apic_has_request(const struct apic *apic);

/* The requested vector that outranks the processor priority, or -1. */
int apic_deliverable(const struct apic *apic);

/* Moves a vector from requested to in service. */
void apic_accept(struct apic *apic, uint8_t vector);
