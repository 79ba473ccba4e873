#include "sim/fuzz/emulate/compare.h"

#include "sim/machine/cpu.h"

static bool is_address_fault(const struct sandbox_result *result)
{
    return result->ending == SANDBOX_EXCEPTION && result->vector >= VECTOR_SS &&
           result->vector <= VECTOR_PF;
}

/* True if CPUs may differ on which fault the access raises, or on the address that they report. */
static bool has_open_fault(const struct subject *subject, const struct subject_access *access,
                           const struct sandbox_result *host)
{
    const uint64_t offset = subject_offset(subject, access, &host->after);
    const uint64_t first = subject_address(subject, access, &host->after);
    const uint64_t last = first + access->size - 1;

    /* Both pages fault. This covers accesses at the ends of either canonical half. */
    if (first / SANDBOX_PAGE_SIZE != last / SANDBOX_PAGE_SIZE &&
        !world_allows(first, access->is_written) && !world_allows(last, access->is_written)) {
        return true;
    }
    if (subject->arch == ARCH_X86) {
        return offset + access->size - 1 > UINT32_MAX; /* whether a 4 GB limit is checked */
    }
    if (is_canonical(first)) {
        /* With LASS, user mode gets no page fault for the upper half. */
        return ((int64_t)first < 0 && host->vector != VECTOR_PF) || !is_canonical(offset);
    }
    /* The host has 57-bit addresses; or #SS competes with a misaligned operand's #GP. */
    return host->vector == VECTOR_PF || (access->size == X86_XMM_SIZE && first % X86_XMM_SIZE);
}

static void allow_for_fault(const struct subject *subject, const struct emulate_case *item,
                            uint64_t iterations, const struct sandbox_result *host,
                            struct leeway *leeway)
{
    unsigned faulting = 0;

    for (size_t i = 0; i < subject->access_count; i++) {
        const struct subject_access *access = &subject->accesses[i];
        const uint64_t first = subject_address(subject, access, &host->after);

        if (!world_allows(first, access->is_written) ||
            !world_allows(first + access->size - 1, access->is_written)) {
            faulting++;
            leeway->fault |= has_open_fault(subject, access, host);
            leeway->write_bit |= access->is_read && access->is_written; /* It may fail as a read. */
        }
    }
    leeway->fault |= faulting > 1;

    /* A call to a non-canonical address may push first, and so may fault on the stack instead. */
    if (subject->insn.mnemonic == ZYDIS_MNEMONIC_CALL && subject->arch == ARCH_X64) {
        leeway->memory = host->vector == VECTOR_GP;
        leeway->target_fault = true;
    }
    if (subject->is_repeated) {
        const uint64_t done = (item->state.general[X86_RCX] - host->after.general[X86_RCX]) &
                              subject->accesses[0].mask;

        /* Intel puts the flags back, and AMD does not. */
        leeway->flags |= iterations ? subject->insn.cpu_flags->modified : 0;

        /* Fast strings move whole cache lines, in any order, and may report less than they did. */
        leeway->fault = leeway->memory = true;
        leeway->state = done < iterations;
    }
}

struct leeway leeway_of(const struct subject *subject, const struct emulate_case *item,
                        uint64_t iterations, const struct sandbox_result *host)
{
    const ZydisMnemonic mnemonic = subject->insn.mnemonic;
    struct leeway leeway = {.flags = RFLAGS_TF | RFLAGS_RF, .half_register = SUBJECT_NO_REGISTER};

    if (is_address_fault(host)) {
        allow_for_fault(subject, item, iterations, host, &leeway);
    } else if (host->ending == SANDBOX_EXITED || host->vector == VECTOR_DE) {
        leeway.flags |= subject_undefined_flags(subject, &item->state);
    }
    if (host->ending != SANDBOX_EXITED) {
        return leeway;
    }
    /* With a source of 0 the destination stays, but some CPUs clear its upper half. */
    if ((mnemonic == ZYDIS_MNEMONIC_BSF || mnemonic == ZYDIS_MNEMONIC_BSR) &&
        (host->after.flags & X86_ZF) && subject->insn.operand_width == 32) {
        leeway.half_register = zydis_register(subject->operands[0].reg.value);
    }
    /* Only a host with 57-bit addresses arrives there. */
    leeway.ending = leeway.state = !is_canonical(host->after.ip);
    return leeway;
}

bool compare_endings(const struct leeway *leeway, const struct sandbox_result *result,
                     const struct sandbox_result *host)
{
    if (leeway->ending || (leeway->fault && is_address_fault(result)) ||
        (leeway->target_fault && result->vector == VECTOR_GP)) {
        return true;
    }
    return result->ending == host->ending && result->vector == host->vector &&
           result->address == host->address &&
           (leeway->write_bit || host->vector != VECTOR_PF ||
            !((result->error_code ^ host->error_code) & PAGE_FAULT_WRITE));
}

bool compare_registers(const struct leeway *leeway, unsigned number, uint64_t value, uint64_t host)
{
    return leeway->state || value == host ||
           (number == leeway->half_register && (uint32_t)value == host);
}

bool compare_flags(const struct leeway *leeway, uint64_t flags, uint64_t host)
{
    return leeway->state || !((flags ^ host) & ~leeway->flags);
}

bool compare_memory(const struct leeway *leeway, const struct sandbox_changes *changes,
                    const struct sandbox_changes *host)
{
    return leeway->state || leeway->memory || memcmp(changes, host, sizeof(*host)) == 0;
}

bool compare_results(const struct leeway *leeway, const struct sandbox_result *result,
                     const struct sandbox_result *host)
{
    const struct sandbox_state *after = &result->after;

    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++) {
        if (!compare_registers(leeway, i, after->general[i], host->after.general[i])) {
            return false;
        }
    }
    return compare_endings(leeway, result, host) &&
           (leeway->ending || after->ip == host->after.ip) &&
           compare_flags(leeway, after->flags, host->after.flags) &&
           memcmp(after->xmm, host->after.xmm, sizeof(after->xmm)) == 0 &&
           compare_memory(leeway, &result->changes, &host->changes);
}
