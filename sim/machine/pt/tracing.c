#include "sim/machine/pt/tracing.h"

#include "sim/machine/board.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `unit` is declared here. */
#define FOR_EACH_UNIT(unit, processor)                                                             \
    for (struct pt_unit *unit = (processor)->units; unit < (processor)->units + PT_OWNER_COUNT;    \
         unit++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void raise_interrupt(const struct board *board)
{
    struct pt_unit *unit = &board->current->units[PT_OF_GUEST];

    if (unit->wants_interrupt) {
        unit->wants_interrupt = false;
        apic_request_performance_interrupt(&board->current->apic);
        engine_pause(board->engine);
    }
}

/* Returns since when the block's code has been what it is. */
static uint64_t note_code(const struct board *board, const struct block *block,
                          const uint64_t frames[2], uint64_t now)
{
    const struct ram *ram = board->current->ram;
    uint64_t address = block->address;
    uint64_t since = 0;

    for (size_t i = 0, left = block->size; i < 2 && left != 0; i++) {
        const size_t size = MIN(left, PAGE_SIZE - address % PAGE_SIZE);

        if (frames[i] < ram->size) {
            const uint64_t time =
                code_history_note(board->code, address, size, ram->bytes + frames[i], now);

            since = MAX(since, time);
        }
        address += size;
        left -= size;
    }
    return since;
}

static void on_begin(void *context, const struct block *block, const uint64_t frames[2],
                     const struct cpu_registers *registers)
{
    const struct board *board = context;
    const struct pt_place place = {board_time(board) - block->count, block->address, registers};
    const uint64_t code_time = note_code(board, block, frames, place.time);

    FOR_EACH_UNIT (unit, board->current) {
        pt_unit_begin(unit, &place, code_time);
    }
    raise_interrupt(board);
}

static void on_end(void *context, const struct block *block, uint64_t next,
                   const struct cpu_registers *registers)
{
    const struct board *board = context;

    FOR_EACH_UNIT (unit, board->current) {
        pt_unit_end(unit, block, &(struct pt_place){board_time(board), next, registers});
    }
    raise_interrupt(board);
}

void tracing_init(struct board *board)
{
    const struct machine_config *config = &board->config;

    board->follower = (struct engine_follower){on_begin, on_end, board};
    for (unsigned i = 0; i < config->cpu_count; i++) {
        struct processor *processor = &board->processors[i];
        struct pt_wiring wiring = {.ram = processor->ram, .bandwidth = config->pt_bandwidth};

        pt_unit_init(&processor->units[PT_OF_GUEST], &wiring);
        wiring.port = config->on_pt;
        wiring.context = config->pt_context;
        wiring.cpu = i;
        wiring.bandwidth = 0;
        pt_unit_init(&processor->units[PT_OF_HOST], &wiring);
    }
}

const struct engine_follower *tracing_follower(const struct board *board)
{
    const struct pt_unit *units = board->current->units;

    return pt_unit_is_on(&units[PT_OF_GUEST]) || pt_unit_is_on(&units[PT_OF_HOST])
               ? &board->follower
               : NULL;
}

static struct pt_place place_of(const struct board *board, const struct processor *processor,
                                struct cpu_registers *registers)
{
    emulator_get_registers(processor->cpu, registers);
    return (struct pt_place){board_time(board), cpu_linear_ip(registers), registers};
}

void tracing_note_event(struct board *board, uint64_t from)
{
    struct cpu_registers registers;
    const struct pt_place place = place_of(board, board->current, &registers);

    FOR_EACH_UNIT (unit, board->current) {
        pt_unit_divert(unit, from, &place);
    }
    raise_interrupt(board);
}

bool tracing_finish_msr(struct board *board, const struct engine_exit *exit)
{
    struct pt_unit *unit = &board->current->units[PT_OF_GUEST];
    struct cpu_registers registers;
    const struct pt_place place = place_of(board, board->current, &registers);
    uint64_t *general = registers.general;
    const uint32_t msr = (uint32_t)general[X86_RCX];
    bool is_sound = true;

    if (!pt_registers_include(msr)) {
        return true;
    }
    if (exit->ending & BLOCK_READS_MSR) {
        const uint64_t value = pt_registers_read(&unit->registers, msr);

        general[X86_RAX] = (uint32_t)value;
        general[X86_RDX] = value >> 32;
    } else {
        is_sound = pt_unit_write(unit, msr, general[X86_RDX] << 32 | (uint32_t)general[X86_RAX],
                                 exit->ending_block, &place);
        registers.ip = is_sound ? registers.ip : exit->ending_block - registers.cs.base;
    }
    emulator_set_registers(board->current->cpu, &registers);
    raise_interrupt(board);
    return is_sound;
}

void tracing_write_hosts(struct board *board, uint32_t msr, uint64_t value)
{
    for (unsigned i = 0; i < board->config.cpu_count; i++) {
        struct processor *processor = &board->processors[i];
        struct cpu_registers registers;
        const struct pt_place place = place_of(board, processor, &registers);

        pt_unit_write(&processor->units[PT_OF_HOST], msr, value, place.ip, &place);
    }
}
