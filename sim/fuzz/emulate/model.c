#include "sim/fuzz/emulate/model.h"

#include "sim/machine/cpu.h"

enum {
    MOST_ITERATIONS = WORLD_DATA_END - WORLD_DATA /* By then, any string has left the data. */
};

struct port {
    enum architecture arch;
    uint8_t *bytes;
    size_t written_start;
    size_t written_end;
};

/* NULL, and the fault that paging would raise, unless all of the access is allowed. */
static uint8_t *reach(struct port *port, const struct x86_access *access, struct x86_fault *fault)
{
    const bool is_write = access->kind == X86_ACCESS_WRITE;
    const uint64_t first =
        world_wrap(port->arch, world_segment_base(access->segment) + access->address);
    const uint64_t last = first + access->size - 1;

    if (world_allows(first, is_write) && world_allows(last, is_write)) {
        if (is_write) {
            port->written_start = MIN(port->written_start, first - WORLD_DATA);
            port->written_end = MAX(port->written_end, last + 1 - WORLD_DATA);
        }
        return port->bytes + (first - WORLD_DATA);
    }
    fault->address = world_allows(first, is_write) ? last - last % SANDBOX_PAGE_SIZE : first;

    /* Without a base, the emulator has to notice this by itself. */
    if (world_segment_base(access->segment) && !(is_canonical(first) && is_canonical(last))) {
        fault->vector = X86_VECTOR_GP;
    }
    return NULL;
}

static bool port_read(void *context, const struct x86_access *access, void *to,
                      struct x86_fault *fault)
{
    const uint8_t *bytes = reach(context, access, fault);

    if (bytes) {
        memcpy(to, bytes, access->size);
    }
    return bytes != NULL;
}

static bool port_write(void *context, const struct x86_access *access, const void *from,
                       struct x86_fault *fault)
{
    struct x86_access writing = *access;

    writing.kind = X86_ACCESS_WRITE;
    uint8_t *bytes = reach(context, &writing, fault);

    if (bytes) {
        memcpy(bytes, from, access->size);
    }
    return bytes != NULL;
}

static bool port_compare_exchange(void *context, const struct x86_access *access, void *expected,
                                  const void *desired, struct x86_fault *fault)
{
    uint8_t found[X86_XMM_SIZE];

    if (!port_read(context, access, found, fault) ||
        !port_write(context, access, memcmp(found, expected, access->size) == 0 ? desired : found,
                    fault)) {
        return false;
    }
    memcpy(expected, found, access->size);
    return true;
}

uint64_t model_run(const struct subject *subject, uint32_t features, struct world_memory *memory,
                   const struct emulate_case *item, struct sandbox_result *result)
{
    static const enum sandbox_ending endings[] = {
        [X86_DONE] = SANDBOX_EXITED, [X86_AGAIN] = SANDBOX_HUNG, [X86_FAULTED] = SANDBOX_EXCEPTION};
    struct port port = {subject->arch, memory->bytes, SANDBOX_PAGE_SIZE, 0};
    const struct x86_memory functions = {&port, port_read, port_write, port_compare_exchange};
    struct x86_fault fault = {0};
    struct x86_cpu cpu;
    enum x86_outcome outcome;
    uint64_t iterations = 0;

    cpu.ip = item->state.ip;
    cpu.flags = (uint32_t)item->state.flags;
    cpu.features = features;
    memcpy(cpu.registers, item->state.general, sizeof(cpu.registers));
    memcpy(cpu.xmm, item->state.xmm, sizeof(cpu.xmm));
    world_begin(memory, item->stores);
    while ((outcome = x86_emulate(&subject->prepared, &cpu, &functions, &fault)) == X86_AGAIN &&
           iterations <= MOST_ITERATIONS) {
        iterations++;
    }
    world_end(memory, item->stores, port.written_start, port.written_end, &result->changes);

    const bool is_page_fault = outcome == X86_FAULTED && fault.vector == X86_VECTOR_PF;

    result->ending = endings[outcome];
    result->vector = outcome == X86_FAULTED ? fault.vector : 0;
    result->address = is_page_fault ? fault.address : 0;
    result->error_code = is_page_fault && fault.access == X86_ACCESS_WRITE ? PAGE_FAULT_WRITE : 0;
    result->after.ip = cpu.ip;
    result->after.flags = cpu.flags;
    memcpy(result->after.general, cpu.registers, sizeof(cpu.registers));
    memcpy(result->after.xmm, cpu.xmm, sizeof(cpu.xmm));
    return iterations;
}
