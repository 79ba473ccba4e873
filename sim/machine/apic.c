#include "sim/machine/apic.h"

#define REGISTER(apic, offset) ((apic)->registers[(offset) / 16])

enum {
    VERSION_WITH_SIX_LVTS = 0x50014,
    SOFTWARE_ENABLE = 0x100,
    LVT_MASKED = 0x10000,
    LVT_PERIODIC = 0x20000,
    COMMAND_LOGICAL = 0x800,
    COMMAND_ASSERT = 0x4000,
    COMMAND_LEVEL_TRIGGERED = 0x8000,
    FIRST_VALID_VECTOR = 16,
    BROADCAST = 0xff,
};

enum shorthand {
    TO_DESTINATION,
    TO_SELF,
    TO_ALL,
    TO_OTHERS,
};

void apic_reset(struct apic *apic, unsigned id)
{
    *apic = (struct apic){.timer_due = APIC_NEVER};
    REGISTER(apic, APIC_ID) = id << 24;
    REGISTER(apic, APIC_VERSION) = VERSION_WITH_SIX_LVTS;
    REGISTER(apic, APIC_DESTINATION_FORMAT) = UINT32_MAX;
    REGISTER(apic, APIC_SPURIOUS) = 0xff;
    for (unsigned offset = APIC_LVT_TIMER; offset <= APIC_LVT_ERROR; offset += 16) {
        REGISTER(apic, offset) = LVT_MASKED;
    }
}

/* `set` is APIC_REQUESTED or APIC_IN_SERVICE: eight registers with a bit for each vector. */
static int highest_vector(const struct apic *apic, enum apic_register set)
{
    for (int word = 7; word >= 0; word--) {
        const uint32_t bits = apic->registers[(int)set / 16 + word];
        if (bits != 0) {
            return word * 32 + 31 - __builtin_clz(bits);
        }
    }
    return -1;
}

static void set_vector(struct apic *apic, enum apic_register set, uint8_t vector, bool value)
{
    uint32_t *word = &apic->registers[set / 16 + vector / 32];
    *word = (*word & ~(1U << vector % 32)) | (uint32_t)value << vector % 32;
}

static uint32_t processor_priority(const struct apic *apic)
{
    const uint32_t task = REGISTER(apic, APIC_TASK_PRIORITY);
    const int in_service = highest_vector(apic, APIC_IN_SERVICE);

    return in_service >> 4 > (int)(task >> 4) ? (uint32_t)in_service & 0xf0 : task;
}

static unsigned timer_shift(const struct apic *apic)
{
    const uint32_t divide = REGISTER(apic, APIC_TIMER_DIVIDE);
    return (((divide & 3) | (divide & 8) >> 1) + 1) & 7;
}

static uint64_t timer_period(const struct apic *apic)
{
    return (uint64_t)REGISTER(apic, APIC_TIMER_START) << timer_shift(apic);
}

static uint32_t timer_count(const struct apic *apic, uint64_t now)
{
    if (apic->timer_due == APIC_NEVER) {
        return 0;
    }
    if (apic->timer_due > now) {
        return (uint32_t)((apic->timer_due - now) >> timer_shift(apic));
    }
    const uint64_t period = timer_period(apic);
    return REGISTER(apic, APIC_LVT_TIMER) & LVT_PERIODIC
               ? (uint32_t)((period - (now - apic->timer_due) % period) >> timer_shift(apic))
               : 0;
}

uint32_t apic_read(const struct apic *apic, uint32_t offset, uint64_t now)
{
    switch (offset) {
    case APIC_PROCESSOR_PRIORITY:
        return processor_priority(apic);
    case APIC_TIMER_COUNT:
        return timer_count(apic, now);
    default:
        return offset < APIC_REGISTER_LIMIT ? REGISTER(apic, offset) : 0;
    }
}

static void end_interrupt(struct apic *apic)
{
    const int vector = highest_vector(apic, APIC_IN_SERVICE);

    if (vector >= 0) {
        set_vector(apic, APIC_IN_SERVICE, (uint8_t)vector, false);
    }
}

bool apic_write(struct apic *apic, uint32_t offset, uint32_t value, uint64_t now,
                struct apic_message *message)
{
    apic_advance(apic, now);
    switch (offset) {
    case APIC_END_OF_INTERRUPT:
        end_interrupt(apic);
        return false;
    case APIC_TASK_PRIORITY:
        REGISTER(apic, offset) = value & 0xff;
        return false;
    case APIC_TIMER_START:
        REGISTER(apic, offset) = value;
        apic->timer_due = value ? now + timer_period(apic) : APIC_NEVER;
        return false;
    case APIC_COMMAND:
        REGISTER(apic, offset) = value;
        *message =
            (struct apic_message){(enum apic_delivery)((value >> 8) & 7), (uint8_t)value, apic};
        /* "INIT level de-assert" resets nothing. */
        return message->delivery != APIC_INIT ||
               (value & (COMMAND_ASSERT | COMMAND_LEVEL_TRIGGERED)) != COMMAND_LEVEL_TRIGGERED;
    case APIC_LOGICAL_ID:
    case APIC_DESTINATION_FORMAT:
    case APIC_SPURIOUS:
    case APIC_DESTINATION:
    case APIC_LVT_TIMER ... APIC_LVT_ERROR:
    case APIC_TIMER_DIVIDE:
        REGISTER(apic, offset) = value;
        return false;
    default:
        return false;
    }
}

/* Logical destinations follow the flat model. */
bool apic_is_addressed(const struct apic *apic, const struct apic_message *message)
{
    const uint32_t command = REGISTER(message->sender, APIC_COMMAND);
    const uint32_t destination = REGISTER(message->sender, APIC_DESTINATION) >> 24;

    switch ((enum shorthand)((command >> 18) & 3)) {
    case TO_SELF:
        return apic == message->sender;
    case TO_ALL:
        return true;
    case TO_OTHERS:
        return apic != message->sender;
    default:
        if (command & COMMAND_LOGICAL) {
            return (destination & REGISTER(apic, APIC_LOGICAL_ID) >> 24) != 0;
        }
        return destination == BROADCAST || destination == REGISTER(apic, APIC_ID) >> 24;
    }
}

unsigned apic_cr8(const struct apic *apic)
{
    return REGISTER(apic, APIC_TASK_PRIORITY) >> 4;
}

void apic_set_cr8(struct apic *apic, unsigned cr8)
{
    if (cr8 != apic_cr8(apic)) {
        REGISTER(apic, APIC_TASK_PRIORITY) = cr8 << 4;
    }
}

static bool accepts(const struct apic *apic, uint8_t vector)
{
    return (REGISTER(apic, APIC_SPURIOUS) & SOFTWARE_ENABLE) && vector >= FIRST_VALID_VECTOR;
}

void apic_request(struct apic *apic, uint8_t vector)
{
    if (accepts(apic, vector)) {
        set_vector(apic, APIC_REQUESTED, vector, true);
    }
}

void apic_request_performance_interrupt(struct apic *apic)
{
    const uint32_t entry = REGISTER(apic, APIC_LVT_PERFORMANCE);

    REGISTER(apic, APIC_LVT_PERFORMANCE) |= LVT_MASKED;
    if (!(entry & LVT_MASKED)) {
        apic_request(apic, (uint8_t)entry);
    }
}

void apic_advance(struct apic *apic, uint64_t now)
{
    const uint32_t lvt = REGISTER(apic, APIC_LVT_TIMER);

    if (apic->timer_due > now) {
        return;
    }
    if (!(lvt & LVT_MASKED)) {
        apic_request(apic, (uint8_t)lvt);
    }
    const uint64_t period = timer_period(apic);
    apic->timer_due =
        lvt & LVT_PERIODIC ? now + period - (now - apic->timer_due) % period : APIC_NEVER;
}

uint64_t apic_next_request(const struct apic *apic)
{
    const uint32_t lvt = REGISTER(apic, APIC_LVT_TIMER);
    const uint8_t vector = (uint8_t)lvt;
    const bool is_pending = apic->registers[APIC_REQUESTED / 16 + vector / 32] >> vector % 32 & 1;

    return (lvt & LVT_MASKED) || !accepts(apic, vector) || is_pending ? APIC_NEVER
                                                                      : apic->timer_due;
}

bool apic_has_request(const struct apic *apic)
{
    return highest_vector(apic, APIC_REQUESTED) >= 0;
}

int apic_deliverable(const struct apic *apic)
{
    const int vector = highest_vector(apic, APIC_REQUESTED);
    return vector >> 4 > (int)(processor_priority(apic) >> 4) ? vector : -1;
}

void apic_accept(struct apic *apic, uint8_t vector)
{
    set_vector(apic, APIC_REQUESTED, vector, false);
    set_vector(apic, APIC_IN_SERVICE, vector, true);
}
