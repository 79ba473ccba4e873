#include "sim/machine/processor.h"

#include "sim/machine/deliver.h"

void processor_receive(struct processor *processor, const struct apic_message *message)
{
    switch (message->delivery) {
    case APIC_FIXED:
    case APIC_LOWEST_PRIORITY:
        apic_request(&processor->apic, message->vector);
        break;
    case APIC_NMI:
        processor->nmi_pending = true;
        break;
    case APIC_INIT:
        apic_reset(&processor->apic, processor->id);
        processor->activity = PROCESSOR_AWAITING_STARTUP;
        processor->nmi_pending = false;
        processor->nmi_blocked = false;
        processor->update.size = 0;
        break;
    case APIC_STARTUP:
        if (processor->activity == PROCESSOR_AWAITING_STARTUP) {
            emulator_start_real(processor->cpu, message->vector);
            processor->activity = PROCESSOR_RUNNING;
        }
        break;
    }
}

void processor_disturb(struct processor *processor, enum disturbance disturbance,
                       const struct disturbance_wiring *wiring)
{
    if (disturbance != DISTURB_NMIS) {
        apic_request(&processor->apic, disturbance == DISTURB_THREADS ? wiring->threads_vector
                                                                      : wiring->paging_vector);
    } else if (!processor->nmi_pending) {
        processor->nmi_pending = true;
        processor->unclaimed_nmis++;
    }
}

bool processor_claim_nmi(struct processor *processor)
{
    const bool has_one = processor->unclaimed_nmis != 0;

    processor->unclaimed_nmis -= has_one;
    return has_one;
}

void processor_follow_cr8(struct processor *processor)
{
    if (emulator_has_cr8(processor->cpu)) {
        apic_set_cr8(&processor->apic, emulator_get_cr8(processor->cpu));
    }
}

static bool has_nmi(const struct processor *processor)
{
    return processor->nmi_pending && !processor->nmi_blocked;
}

static bool has_interrupt(const struct processor *processor)
{
    return has_nmi(processor) ||
           (emulator_interrupts_enabled(processor->cpu) && apic_deliverable(&processor->apic) >= 0);
}

bool processor_can_run(const struct processor *processor)
{
    return processor->activity == PROCESSOR_RUNNING ||
           (processor->activity == PROCESSOR_HALTED && has_interrupt(processor));
}

bool processor_is_about_to_be_interrupted(const struct processor *processor)
{
    return emulator_in_interrupt_shadow(processor->cpu) && has_interrupt(processor);
}

bool processor_accept_interrupt(struct processor *processor, struct cpu_event *event)
{
    if (emulator_in_interrupt_shadow(processor->cpu) || !has_interrupt(processor)) {
        return false;
    }
    *event = (struct cpu_event){.source = EVENT_EXTERNAL, .vector = VECTOR_NMI};
    if (has_nmi(processor)) {
        processor->nmi_pending = false;
        processor->nmi_blocked = true;
    } else {
        event->vector = (uint8_t)apic_deliverable(&processor->apic);
        apic_accept(&processor->apic, event->vector);
    }
    processor->activity = PROCESSOR_RUNNING;
    return true;
}

unsigned processor_watched_endings(const struct processor *processor)
{
    const unsigned for_nmi = processor->nmi_blocked ? BLOCK_IRET : 0;

    if (apic_deliverable(&processor->apic) >= 0) {
        return for_nmi | BLOCK_MAY_ENABLE_INTERRUPTS;
    }
    return for_nmi | (apic_has_request(&processor->apic) ? BLOCK_WRITES_CR8 : 0);
}

/* deliver_event has found every byte mapped. What lies outside RAM is lost, as on hardware. */
static void write_memory(struct ram *ram, const struct cpu_registers *registers, uint64_t address,
                         const uint8_t *bytes, size_t size)
{
    const struct physical_memory memory = ram_as_memory(ram);
    struct page_mapping mapping;

    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, PAGE_SIZE - (address + done) % PAGE_SIZE);
        if (memory_translate(&memory, registers, address + done, &mapping)) {
            ram_write(ram, mapping.physical, bytes + done, piece);
        }
    }
}

enum machine_status processor_deliver(struct processor *processor, struct cpu_event event,
                                      struct history_time when)
{
    const struct physical_memory memory = ram_as_memory(processor->ram);
    struct cpu_registers registers;
    struct delivery delivery;

    emulator_get_registers(processor->cpu, &registers);
    if (!(registers.cr0 & CR0_PE) || (registers.flags & RFLAGS_VM)) {
        return MACHINE_INCAPABLE;
    }
    for (;;) {
        history_add(processor->history, &event, &registers, when);

        const bool is_delivered = deliver_event(&memory, &registers, &event, &delivery);
        for (size_t i = 0; i < delivery.task_write_count; i++) {
            const struct delivery_write *write = &delivery.task_writes[i];
            write_memory(processor->ram, &registers, write->address, write->bytes, write->size);
        }
        if (is_delivered) {
            write_memory(processor->ram, &delivery.registers, delivery.frame_address,
                         delivery.frame, delivery.frame_size);
            emulator_set_registers(processor->cpu, &delivery.registers);
            return MACHINE_RUNNING;
        }
        if (delivery.task_write_count != 0) {
            registers = delivery.registers;
        }
        if (delivery.fault.vector == VECTOR_PF) {
            registers.cr2 = delivery.fault.address;
        }
        if (!deliver_escalate(&event, &delivery.fault, &event)) {
            emulator_set_registers(processor->cpu, &registers);
            return MACHINE_TRIPLE_FAULT;
        }
    }
}
