#include "sim/machine/board.h"

static uint32_t read_apic(void *context, uint32_t offset)
{
    const struct board *board = context;
    struct processor *processor = board->current;

    processor_follow_cr8(processor);
    return apic_read(&processor->apic, offset, board_time(board));
}

static void write_apic(void *context, uint32_t offset, uint32_t value)
{
    struct board *board = context;
    struct processor *sender = board->current;
    struct apic_message message;
    bool addressed[MACHINE_MAX_CPUS] = {false};

    if (apic_write(&sender->apic, offset, value, board_time(board), &message)) {
        /* In two passes, since an INIT to the sender clears its command register. */
        for (unsigned i = 0; i < board->config.cpu_count; i++) {
            addressed[i] = apic_is_addressed(&board->processors[i].apic, &message);
        }
        for (unsigned i = 0; i < board->config.cpu_count; i++) {
            if (addressed[i]) {
                processor_receive(&board->processors[i], &message);
            }
        }
    }
    if (offset == APIC_TASK_PRIORITY && emulator_has_cr8(sender->cpu)) {
        emulator_set_cr8(sender->cpu, apic_cr8(&sender->apic));
    }
    /* A 32-bit kernel writes the task priority all the time, and seldom unmasks anything. */
    if (offset == APIC_TASK_PRIORITY ? apic_deliverable(&sender->apic) >= 0
                                     : offset != APIC_DESTINATION) {
        engine_pause(board->engine); /* to look at interrupts and the timer anew */
    }
}

static uint32_t read_port(void *context, uint16_t port, unsigned size)
{
    const struct board *board = context;
    uint32_t value;

    if (ata_read(board->ata, port, size, &value)) {
        return value;
    }
    if (port == board->config.wiring.nmi_port) {
        return processor_claim_nmi(board->current);
    }
    return port == board->config.wiring.haste_port ? board->schedule.is_hasty : UINT32_MAX;
}

static void write_port(void *context, uint16_t port, unsigned size, uint32_t value)
{
    const struct board *board = context;
    const struct machine_config *config = &board->config;

    if (ata_write(board->ata, port, size, value)) {
        return;
    }
    for (size_t i = 0; i < MACHINE_CONSOLE_COUNT; i++) {
        if (port == config->consoles[i]) {
            config->on_console(config->context, port, &(uint8_t){(uint8_t)value}, 1);
        }
    }
}

static uint64_t read_tsc(void *context)
{
    return board_time(context);
}

static struct cpuid_result cpuid(void *context, uint32_t leaf, uint32_t subleaf)
{
    const struct board *board = context;
    return cpuid_answer(leaf, subleaf, board->current->id, board->config.cpu_count);
}

struct emulator_devices board_devices(struct board *board)
{
    return (struct emulator_devices){read_apic, write_apic, read_port, write_port,
                                     read_tsc,  cpuid,      board};
}
