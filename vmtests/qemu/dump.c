#include "vmtests/qemu/dump.h"

/* Reads the hexadecimal number after `label`, if the line has it. Returns where the number ends. */
static const char *read_field(const char *line, const char *label, uint64_t *value)
{
    const char *found = strstr(line, label);
    char *end = NULL;

    if (found) {
        *value = g_ascii_strtoull(found + strlen(label), &end, 16);
    }
    return end;
}

/* "CS =0010 0000000000000000 00000000 00209b00", or "GDT=     fffff80000012000 0000007f" */
static void read_segment(const char *line, const char *label, bool has_selector,
                         struct cpu_segment *segment)
{
    if (g_str_has_prefix(line, label)) {
        char *next = (char *)line + strlen(label);

        segment->selector = has_selector ? (uint32_t)g_ascii_strtoull(next, &next, 16) : 0;
        segment->base = g_ascii_strtoull(next, &next, 16);
        segment->limit = (uint32_t)g_ascii_strtoull(next, &next, 16);
        segment->flags = (uint32_t)g_ascii_strtoull(next, &next, 16);
    }
}

bool qemu_parse_registers(const char *line, struct cpu_registers *registers)
{
    static const char *const labels[X86_REGISTER_COUNT] = {
        "AX=",  "CX=",  "DX=",  "BX=",  "SP=",  "BP=",  "SI=",  "DI=",
        "R8 =", "R9 =", "R10=", "R11=", "R12=", "R13=", "R14=", "R15=",
    };
    uint64_t privilege;

    if (line[0] == 'R' || line[0] == 'E') {
        for (size_t i = 0; i < X86_REGISTER_COUNT; i++) {
            read_field(line, labels[i], &registers->general[i]);
        }
        read_field(line, "IP=", &registers->ip);
        read_field(line, "FL=", &registers->flags);
        if (read_field(line, "CPL=", &privilege)) {
            registers->privilege = (unsigned)privilege;
        }
    }
    read_segment(line, "CS =", true, &registers->cs);
    read_segment(line, "SS =", true, &registers->ss);
    read_segment(line, "DS =", true, &registers->ds);
    read_segment(line, "ES =", true, &registers->es);
    read_segment(line, "FS =", true, &registers->fs);
    read_segment(line, "GS =", true, &registers->gs);
    read_segment(line, "LDT=", true, &registers->ldt);
    read_segment(line, "TR =", true, &registers->tr);
    read_segment(line, "GDT=", false, &registers->gdt);
    read_segment(line, "IDT=", false, &registers->idt);
    if (read_field(line, "CR0=", &registers->cr0)) {
        read_field(line, "CR2=", &registers->cr2);
        read_field(line, "CR3=", &registers->cr3);
        read_field(line, "CR4=", &registers->cr4);
    }
    return read_field(line, "EFER=", &registers->efer) != NULL;
}

unsigned qemu_parse_all_registers(const char *text, struct machine_state *state)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    unsigned count = 0;

    for (char **line = lines; *line && count < MACHINE_MAX_CPUS; line++) {
        uint64_t halted;

        if (read_field(*line, "HLT=", &halted)) {
            state->is_halted[count] = halted;
        }
        count += qemu_parse_registers(*line, &state->cpus[count]);
    }
    return count;
}

/* "    12: v=0e e=0002 i=0 cpl=0 IP=0010:... pc=... SP=0018:... CR2=..." */
static void begin_entry(struct qemu_log *log, const char *line)
{
    uint64_t vector = 0;
    uint64_t error_code = 0;
    uint64_t is_instruction = 0;
    struct cpu_event *event = &log->entry.event;

    log->entry = (struct history_entry){0};
    read_field(line, " v=", &vector);
    read_field(line, " e=", &error_code);
    read_field(line, " i=", &is_instruction);
    read_field(line, " CR2=", &event->address);
    event->vector = (uint8_t)vector;
    event->error_code = (uint32_t)error_code;
    if (is_instruction) {
        event->source = EVENT_INSTRUCTION;
    } else if (log->announced_interrupt || vector == VECTOR_NMI) {
        event->source = EVENT_EXTERNAL;
    }
    log->announced_interrupt = false;
    log->in_entry = true;
}

uint64_t qemu_cpu_mark(const struct cpu_registers *registers)
{
    return cpu_in_long_mode(registers) ? registers->tr.base : registers->gdt.base;
}

static void end_entry(struct qemu_log *log)
{
    const uint64_t mark = qemu_cpu_mark(&log->entry.registers);
    unsigned index = 0;

    log->in_entry = false;
    if (!(log->entry.registers.cr0 & CR0_PG)) { /* the firmware's */
        return;
    }
    while (index < log->known_count && log->marks[index] != mark) {
        index++;
    }
    if (index < log->capacity) {
        log->known_count = MAX(log->known_count, index + 1);
        log->marks[index] = mark;
        history_add(&log->histories[index], &log->entry.event, &log->entry.registers,
                    (struct history_time){0});
        if (log->entry.event.vector == VECTOR_DF) {
            log->double_faulter = index;
        }
    }
}

void qemu_log_line(struct qemu_log *log, const char *line)
{
    if (log->saw_triple_fault) {
        return;
    }
    if (g_str_has_prefix(line, "Triple fault")) {
        log->saw_triple_fault = true;
    } else if (g_str_has_prefix(line, "Servicing hardware INT")) {
        log->announced_interrupt = true;
    } else if (strstr(line, ": v=")) {
        begin_entry(log, line);
    } else if (log->in_entry && qemu_parse_registers(line, &log->entry.registers)) {
        end_entry(log);
    }
}
