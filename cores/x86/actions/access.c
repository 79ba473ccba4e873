/* Loads, stores and faults. Bytes are copied by loops, because memcpy would be the kernel's. */
#include "cores/x86/actions/run.h"

static bool has_faulted(const struct x86_run *run)
{
    return run->outcome == X86_FAULTED;
}

void x86_raise(struct x86_run *run, enum x86_vector vector)
{
    if (!has_faulted(run)) {
        *run->fault = (struct x86_fault){vector, X86_ACCESS_NONE, 0};
        run->outcome = X86_FAULTED;
    }
}

void x86_require(struct x86_run *run, enum x86_feature feature)
{
    if (!(run->cpu->features & feature)) {
        x86_raise(run, X86_VECTOR_UD);
    }
}

/* Returns the fault that comes before paging, or else the one that the port may yet raise. */
static enum x86_vector first_possible_fault(const struct x86_run *run,
                                            const struct x86_access *access)
{
    const bool is_aligned =
        (run->prepared->form->traits & X86_ALIGNED) || run->action == X86_CMPXCHG_PAIR;

    if (is_aligned && access->size == X86_XMM_SIZE && access->address % X86_XMM_SIZE) {
        return X86_VECTOR_GP;
    }
    if (access->segment == X86_CS && access->kind == X86_ACCESS_WRITE) {
        return X86_VECTOR_GP;
    }
    if (!x86_has_base(access->segment) && !(x86_is_canonical(access->address) &&
                                            x86_is_canonical(access->address + access->size - 1))) {
        return access->segment == X86_SS ? X86_VECTOR_SS : X86_VECTOR_GP;
    }
    return X86_VECTOR_PF;
}

/* Reads into `found`, writes `desired`, or with both makes a compare-exchange. */
static void access_memory(struct x86_run *run, struct x86_place place, enum x86_access_kind kind,
                          union x86_wide *found, const union x86_wide *desired)
{
    const struct x86_memory *port = run->memory;
    const struct x86_access access = {place.value, place.number, kind, place.size};
    bool done = false;

    if (has_faulted(run)) {
        return;
    }
    *run->fault = (struct x86_fault){first_possible_fault(run, &access), kind, access.address};
    if (run->fault->vector != X86_VECTOR_PF) {
        run->outcome = X86_FAULTED;
        return;
    }
    if (!desired) {
        done = port->read(port->context, &access, found, run->fault);
    } else if (!found) {
        done = port->write(port->context, &access, desired, run->fault);
    } else {
        done = port->compare_exchange(port->context, &access, found, desired, run->fault);
    }
    if (!done) {
        run->outcome = X86_FAULTED;
    }
}

static union x86_wide widen(uint64_t value)
{
    return (union x86_wide){.halves = {value, 0}};
}

static union x86_wide load_for(struct x86_run *run, struct x86_place place,
                               enum x86_access_kind kind)
{
    union x86_wide value = widen(0);

    switch (place.kind) {
    case X86_IN_REGISTER:
        return widen(
            x86_truncate(run->cpu->registers[place.number] >> (8 * place.start), place.size));
    case X86_IN_XMM:
        for (unsigned i = 0; i < place.size; i++) {
            value.bytes[i] = run->cpu->xmm[place.number][place.start + i];
        }
        return value;
    case X86_IN_MEMORY:
        access_memory(run, place, kind, &value, NULL);
        return value;
    default:
        return widen(place.value);
    }
}

union x86_wide x86_load_wide(struct x86_run *run, struct x86_place place)
{
    return load_for(run, place, X86_ACCESS_READ);
}

uint64_t x86_load(struct x86_run *run, struct x86_place place)
{
    return x86_load_wide(run, place).halves[0];
}

/* A 32-bit store clears the upper half. Smaller ones keep the rest of the register. */
static void store_register(uint64_t *target, struct x86_place place, uint64_t value)
{
    const unsigned shift = 8 * place.start;
    const uint64_t kept = place.size >= 4 ? 0 : ~(x86_truncate(UINT64_MAX, place.size) << shift);

    *target = (*target & kept) | x86_truncate(value, place.size) << shift;
}

void x86_store_wide(struct x86_run *run, struct x86_place place, union x86_wide value)
{
    if (place.kind == X86_IN_REGISTER) {
        store_register(&run->cpu->registers[place.number], place, value.halves[0]);
    } else if (place.kind == X86_IN_MEMORY) {
        access_memory(run, place, X86_ACCESS_WRITE, NULL, &value);
    } else if (!has_faulted(run)) {
        for (unsigned i = 0; i < place.size; i++) {
            run->cpu->xmm[place.number][place.start + i] = value.bytes[i];
        }
    }
}

void x86_store(struct x86_run *run, struct x86_place place, uint64_t value)
{
    x86_store_wide(run, place, widen(value));
}

union x86_wide x86_compare_exchange(struct x86_run *run, struct x86_place place,
                                    union x86_wide expected, union x86_wide desired)
{
    access_memory(run, place, X86_ACCESS_WRITE, &expected, &desired);
    return expected;
}

uint64_t x86_modify(struct x86_run *run, struct x86_place place, x86_operation *operation,
                    uint64_t right)
{
    const bool is_atomic =
        place.kind == X86_IN_MEMORY && (run->prepared->insn.lock || run->action == X86_XCHG);
    const uint32_t flags = run->cpu->flags;
    uint64_t old = load_for(run, place, X86_ACCESS_WRITE).halves[0];

    if (!is_atomic) {
        x86_store(run, place, operation(run, old, right));
        return old;
    }
    for (;;) {
        const union x86_wide desired = widen(operation(run, old, right));
        const uint64_t found = x86_compare_exchange(run, place, widen(old), desired).halves[0];
        if (found == old || has_faulted(run)) {
            return old;
        }
        old = found;
        run->cpu->flags = flags;
    }
}
