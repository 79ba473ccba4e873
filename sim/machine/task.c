#include "sim/machine/task.h"

#include <string.h>

#include "sim/machine/attempt.h"

#define TYPE_MASK      0x1f00U
#define TYPE_LDT       0x0200U
#define TYPE_TSS32     0x0900U
#define TYPE_BUSY      0x0200U
#define RFLAGS_DEFINED 0x3f7fd5U

static bool find_task(const struct attempt *attempt, uint16_t selector, struct cpu_segment *tr)
{
    static const char invalid[] = "its task gate names no TSS";

    if (selector & SELECTOR_LDT) {
        return attempt_reject(attempt, VECTOR_GP, selector, invalid);
    }
    if (!attempt_read_descriptor(attempt, selector, VECTOR_GP, invalid, tr)) {
        return false;
    }
    if ((tr->flags & TYPE_MASK) != TYPE_TSS32) {
        const bool is_busy = (tr->flags & TYPE_MASK) == (TYPE_TSS32 | TYPE_BUSY);
        return attempt_reject(attempt, VECTOR_GP, selector,
                              is_busy ? "its task is busy with an earlier one" : invalid);
    }
    if (!(tr->flags & SEGMENT_PRESENT)) {
        return attempt_reject(attempt, VECTOR_NP, selector, "its task's TSS is not present");
    }
    if (tr->limit < sizeof(struct tss32) - 1) {
        return attempt_reject(attempt, VECTOR_TS, selector, "its task's TSS is too small");
    }
    return true;
}

static void plan_write(struct delivery *delivery, uint64_t address, const void *bytes, size_t size)
{
    struct delivery_write *write = &delivery->task_writes[delivery->task_write_count++];

    write->address = address;
    write->size = size;
    memcpy(write->bytes, bytes, size);
}

/* The old task stays busy, and the new one becomes so. */
static void plan_nesting(const struct attempt *attempt, const struct cpu_segment *tr)
{
    const struct cpu_registers *before = attempt->before;
    const uint16_t back_link = (uint16_t)before->tr.selector;
    const uint32_t busy = tr->flags | TYPE_BUSY;
    struct tss32_state state = {
        .ip = (uint32_t)before->ip + attempt->event->length,
        .flags = (uint32_t)attempt_saved_flags(attempt),
        .es = before->es.selector,
        .cs = before->cs.selector,
        .ss = before->ss.selector,
        .ds = before->ds.selector,
        .fs = before->fs.selector,
        .gs = before->gs.selector,
    };
    _Static_assert(sizeof(state) <= DELIVERY_MAX_WRITE, "the largest write");

    for (size_t i = 0; i < TSS32_REGISTER_COUNT; i++) {
        state.general[i] = (uint32_t)before->general[i];
    }
    plan_write(attempt->delivery, before->tr.base + offsetof(struct tss32, state), &state,
               sizeof(state));
    plan_write(attempt->delivery, tr->base + offsetof(struct tss32, back_link), &back_link,
               sizeof(back_link));
    plan_write(attempt->delivery,
               before->gdt.base + (tr->selector & ~(uint32_t)SELECTOR_RPL) + sizeof(uint32_t),
               &busy, sizeof(busy));
}

/* The selectors come first. A fault in loading their descriptors is the new task's. */
static void commit(struct cpu_registers *after, const struct cpu_segment *tr,
                   const struct tss32 *tss)
{
    const struct tss32_state *state = &tss->state;

    after->tr = *tr;
    after->cr0 |= CR0_TS;
    if (after->cr0 & CR0_PG) {
        after->cr3 = tss->cr3;
    }
    after->ip = state->ip;
    after->flags = (state->flags & RFLAGS_DEFINED) | RFLAGS_FIXED | RFLAGS_NT;
    after->privilege = state->cs & SELECTOR_RPL;
    for (size_t i = 0; i < TSS32_REGISTER_COUNT; i++) {
        after->general[i] = state->general[i];
    }
    after->ldt = (struct cpu_segment){.selector = (uint16_t)tss->ldt};
    after->es = (struct cpu_segment){.selector = (uint16_t)state->es};
    after->cs = (struct cpu_segment){.selector = (uint16_t)state->cs};
    after->ss = (struct cpu_segment){.selector = (uint16_t)state->ss};
    after->ds = (struct cpu_segment){.selector = (uint16_t)state->ds};
    after->fs = (struct cpu_segment){.selector = (uint16_t)state->fs};
    after->gs = (struct cpu_segment){.selector = (uint16_t)state->gs};
}

static bool load_ldt(const struct attempt *attempt, struct cpu_segment *ldt)
{
    static const char invalid[] = "its task's LDT is not valid";

    /* The register's limit is 0 so far, which also refuses a selector into the LDT itself. */
    return ldt->selector <= SELECTOR_RPL ||
           (attempt_read_descriptor(attempt, ldt->selector, VECTOR_TS, invalid, ldt) &&
            ((ldt->flags & (TYPE_MASK | SEGMENT_PRESENT)) == (TYPE_LDT | SEGMENT_PRESENT) ||
             attempt_reject(attempt, VECTOR_TS, ldt->selector, invalid)));
}

static bool suits_code(const struct cpu_segment *segment, unsigned privilege)
{
    return (segment->flags & SEGMENT_CODE) &&
           (segment->flags & SEGMENT_CONFORMING ? segment_privilege(segment) <= privilege
                                                : segment_privilege(segment) == privilege);
}

static bool suits_data(const struct cpu_segment *segment, unsigned privilege)
{
    const bool is_code = segment->flags & SEGMENT_CODE;
    const unsigned level = segment_privilege(segment);

    return (!is_code || (segment->flags & SEGMENT_READ_WRITE)) &&
           ((is_code && (segment->flags & SEGMENT_CONFORMING)) ||
            (level >= privilege && level >= (segment->selector & SELECTOR_RPL)));
}

static bool load_segment(const struct attempt *attempt, struct cpu_segment *segment,
                         bool (*suits)(const struct cpu_segment *segment, unsigned privilege))
{
    static const char invalid[] = "its task has a selector that is not valid";

    if (!attempt_read_descriptor(attempt, segment->selector, VECTOR_TS, invalid, segment)) {
        return false;
    }
    if (!(segment->flags & SEGMENT_NOT_SYSTEM) ||
        !suits(segment, attempt->delivery->registers.privilege)) {
        return attempt_reject(attempt, VECTOR_TS, segment->selector, invalid);
    }
    return (segment->flags & SEGMENT_PRESENT) ||
           attempt_reject(attempt, VECTOR_NP, segment->selector,
                          "its task has a segment that is not present");
}

static bool load_segments(const struct attempt *attempt)
{
    struct cpu_registers *after = &attempt->delivery->registers;
    struct cpu_segment *const data[] = {&after->es, &after->ds, &after->fs, &after->gs};

    if (!load_ldt(attempt, &after->ldt) || !load_segment(attempt, &after->cs, suits_code) ||
        !attempt_load_stack_segment(attempt, after->ss.selector)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(data); i++) {
        if (data[i]->selector > SELECTOR_RPL && !load_segment(attempt, data[i], suits_data)) {
            return false;
        }
    }
    return true;
}

bool task_switch(const struct attempt *attempt, uint16_t selector)
{
    static const char unmapped[] = "the TSS is not mapped";
    struct cpu_segment tr = {0};
    struct tss32 old_tss;
    struct tss32 tss;

    if (!find_task(attempt, selector, &tr) ||
        !attempt_read(attempt, tr.base, &tss, sizeof(tss), unmapped) ||
        !attempt_read(attempt, attempt->before->tr.base, &old_tss, sizeof(old_tss), unmapped)) {
        return false;
    }
    plan_nesting(attempt, &tr);
    commit(&attempt->delivery->registers, &tr, &tss);
    return load_segments(attempt) &&
           (!cpu_event_has_error_code(attempt->event) ||
            attempt_push(attempt, attempt->event->error_code, "its task has no stack"));
}
