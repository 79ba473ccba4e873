#include "sim/machine/attempt.h"

#include <string.h>

enum {
    ERROR_EXTERNAL = 1,
    DESCRIPTOR_SIZE = 8,
};

bool attempt_raise(const struct attempt *attempt, enum cpu_vector vector, uint32_t code,
                   const char *reason)
{
    attempt->delivery->fault = (struct cpu_event){
        .vector = (uint8_t)vector,
        .error_code = code | (attempt->event->source == EVENT_INSTRUCTION ? 0 : ERROR_EXTERNAL),
    };
    attempt->delivery->reason = reason;
    return false;
}

bool attempt_reject(const struct attempt *attempt, enum cpu_vector vector, uint32_t selector,
                    const char *reason)
{
    return attempt_raise(attempt, vector, selector & ~(uint32_t)SELECTOR_RPL, reason);
}

static bool raise_page_fault(const struct attempt *attempt, uint64_t address, uint32_t code,
                             const char *reason)
{
    attempt->delivery->fault =
        (struct cpu_event){.vector = VECTOR_PF, .error_code = code, .address = address};
    attempt->delivery->reason = reason;
    return false;
}

bool attempt_read(const struct attempt *attempt, uint64_t address, void *buffer, size_t size,
                  const char *reason)
{
    const struct cpu_registers *registers = &attempt->delivery->registers;
    const size_t done = memory_read(attempt->memory, registers, address, buffer, size);

    if (done == size) {
        return true;
    }
    return is_canonical(address + done) ? raise_page_fault(attempt, address + done, 0, reason)
                                        : attempt_raise(attempt, VECTOR_GP, 0, reason);
}

bool attempt_read_descriptor(const struct attempt *attempt, uint32_t selector,
                             enum cpu_vector vector, const char *reason,
                             struct cpu_segment *segment)
{
    const struct cpu_registers *registers = &attempt->delivery->registers;
    const struct cpu_segment *table = selector & SELECTOR_LDT ? &registers->ldt : &registers->gdt;
    const uint32_t offset = selector / DESCRIPTOR_SIZE * DESCRIPTOR_SIZE;
    uint32_t words[2];

    if (selector <= SELECTOR_RPL || offset + DESCRIPTOR_SIZE - 1 > table->limit) {
        return attempt_reject(attempt, vector, selector, reason);
    }
    if (!attempt_read(attempt, table->base + offset, words, sizeof(words),
                      "the GDT is not mapped")) {
        return false;
    }

    const uint32_t limit = (words[0] & 0xffff) | (words[1] & 0xf0000);
    *segment = (struct cpu_segment){
        .selector = selector,
        .base = words[0] >> 16 | (words[1] & 0xff) << 16 | (words[1] & 0xff000000),
        .limit = words[1] & SEGMENT_IN_PAGES ? limit * PAGE_SIZE + PAGE_SIZE - 1 : limit,
        .flags = words[1],
    };
    return true;
}

bool attempt_load_stack_segment(const struct attempt *attempt, uint32_t selector)
{
    static const char invalid[] = "the TSS names no stack segment for its privilege level";
    const uint32_t kind = SEGMENT_NOT_SYSTEM | SEGMENT_CODE | SEGMENT_READ_WRITE;
    struct cpu_registers *after = &attempt->delivery->registers;
    struct cpu_segment segment = {0};

    if (!attempt_read_descriptor(attempt, selector, VECTOR_TS, invalid, &segment)) {
        return false;
    }
    if ((segment.flags & kind) != (SEGMENT_NOT_SYSTEM | SEGMENT_READ_WRITE) ||
        (selector & SELECTOR_RPL) != after->privilege ||
        segment_privilege(&segment) != after->privilege) {
        return attempt_reject(attempt, VECTOR_TS, selector, invalid);
    }
    if (!(segment.flags & SEGMENT_PRESENT)) {
        return attempt_reject(attempt, VECTOR_SS, selector, "its stack segment is not present");
    }
    after->ss = segment;
    return true;
}

static bool check_stack(const struct attempt *attempt, uint64_t address, const char *reason)
{
    const struct cpu_registers *after = &attempt->delivery->registers;
    const bool is_user = after->privilege == USER_PRIVILEGE;
    const uint32_t code = PAGE_FAULT_WRITE | (is_user ? PAGE_FAULT_USER : 0);
    struct page_mapping mapping;

    if (!is_canonical(address)) {
        return attempt_raise(attempt, VECTOR_SS, 0, "the stack pointer is not canonical");
    }
    if (!memory_translate(attempt->memory, after, address, &mapping)) {
        return raise_page_fault(attempt, address, code, reason);
    }
    if (is_user ? !(mapping.user && mapping.writable)
                : !mapping.writable && (after->cr0 & CR0_WP)) {
        return raise_page_fault(attempt, address, code | PAGE_FAULT_PRESENT,
                                "the stack is read-only");
    }
    return true;
}

bool attempt_push(const struct attempt *attempt, uint64_t value, const char *reason)
{
    struct delivery *delivery = attempt->delivery;
    struct cpu_registers *after = &delivery->registers;
    const size_t size = cpu_word_size(after);
    const uint64_t sp = cpu_wrap_address(after, after->general[X86_RSP] - size);
    const uint64_t address =
        cpu_in_long_mode(after) ? sp : cpu_wrap_address(after, after->ss.base + sp);
    const uint64_t to_next_page = PAGE_SIZE - address % PAGE_SIZE;

    /* Only long mode aligns the stack, so a word may lie in two pages. */
    if (!check_stack(attempt, address, reason) ||
        (to_next_page < size && !check_stack(attempt, address + to_next_page, reason))) {
        return false;
    }
    memmove(delivery->frame + size, delivery->frame, delivery->frame_size);
    memcpy(delivery->frame, &value, size);
    delivery->frame_size += size;
    delivery->frame_address = address;
    after->general[X86_RSP] = sp;
    return true;
}

/* A fault sets RF, so that the restarted instruction does not hit its breakpoint again. */
uint64_t attempt_saved_flags(const struct attempt *attempt)
{
    const struct cpu_event *event = attempt->event;
    const bool restarts = event->source == EVENT_EXCEPTION && event->vector != VECTOR_DB &&
                          event->vector != VECTOR_DF;

    return attempt->before->flags | (restarts ? RFLAGS_RF : 0);
}
