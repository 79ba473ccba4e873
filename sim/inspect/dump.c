#include "sim/inspect/dump.h"

#include "sim/base/file.h"
#include "sim/inspect/bugcheck.h"
#include "sim/inspect/dump_format.h"

/* What both headers hold. */
struct facts {
    const struct evidence *evidence;
    const struct cpu_registers *registers;
    uint64_t root_table;
    uint32_t code;
    uint64_t parameters[4];
    uint32_t build;
    uint64_t up_time;
    uint64_t system_time;
    char comment[DUMP_COMMENT_SIZE];
};

/* Where Windows would have had no bugcheck, the code is the nearest in meaning. */
static void find_bugcheck(const struct postmortem *postmortem, struct facts *facts)
{
    const struct notice_stopped *notice = facts->evidence->notice;

    if (notice && notice->reason == NOTICE_BUGCHECK) {
        facts->code = notice->code;
        memcpy(facts->parameters, notice->parameters, sizeof(facts->parameters));
    } else if (postmortem && postmortem->outcome == OUTCOME_TRIPLE_FAULT) {
        facts->code = BUGCHECK_UNEXPECTED_TRAP;
        facts->parameters[0] = VECTOR_DF;
    } else {
        facts->code = postmortem ? BUGCHECK_MANUAL_CRASH : BUGCHECK_LIVE_DUMP;
    }
}

static struct facts find_facts(const struct evidence *evidence, const struct postmortem *postmortem)
{
    const struct cpu_registers *cpu = &evidence->state->cpus[postmortem ? postmortem->cpu : 0];
    const struct guest guest = {evidence->system, &evidence->state->memory, cpu};
    const uint64_t shared =
        system_arch(guest.system) == ARCH_X86 ? DUMP_SHARED_DATA_32 : DUMP_SHARED_DATA_64;
    struct facts facts = {
        .evidence = evidence,
        .registers = postmortem ? &postmortem->registers : cpu,
        .root_table = cpu->cr3,
    };

    find_bugcheck(postmortem, &facts);
    guest_read(&guest, shared + DUMP_SHARED_BUILD, &facts.build, sizeof(facts.build));
    guest_read(&guest, shared + DUMP_SHARED_UP_TIME, &facts.up_time, sizeof(facts.up_time));
    guest_read(&guest, shared + DUMP_SHARED_SYSTEM_TIME, &facts.system_time,
               sizeof(facts.system_time));
    g_strlcpy(facts.comment, postmortem ? postmortem->cause : "", sizeof(facts.comment));
    return facts;
}

static struct dump_context_32 context_32(const struct cpu_registers *registers)
{
    const uint64_t *general = registers->general;

    return (struct dump_context_32){
        .flags = DUMP_CONTEXT_FLAGS_32,
        .gs = registers->gs.selector,
        .fs = registers->fs.selector,
        .es = registers->es.selector,
        .ds = registers->ds.selector,
        .edi = (uint32_t)general[X86_RDI],
        .esi = (uint32_t)general[X86_RSI],
        .ebx = (uint32_t)general[X86_RBX],
        .edx = (uint32_t)general[X86_RDX],
        .ecx = (uint32_t)general[X86_RCX],
        .eax = (uint32_t)general[X86_RAX],
        .ebp = (uint32_t)general[X86_RBP],
        .eip = (uint32_t)registers->ip,
        .cs = registers->cs.selector,
        .eflags = (uint32_t)registers->flags,
        .esp = (uint32_t)general[X86_RSP],
        .ss = registers->ss.selector,
    };
}

static struct dump_context_64 context_64(const struct cpu_registers *registers)
{
    struct dump_context_64 context = {
        .flags = DUMP_CONTEXT_FLAGS_64,
        .cs = (uint16_t)registers->cs.selector,
        .ds = (uint16_t)registers->ds.selector,
        .es = (uint16_t)registers->es.selector,
        .fs = (uint16_t)registers->fs.selector,
        .gs = (uint16_t)registers->gs.selector,
        .ss = (uint16_t)registers->ss.selector,
        .eflags = (uint32_t)registers->flags,
        .rip = registers->ip,
    };

    memcpy(context.general, registers->general, sizeof(context.general));
    return context;
}

static void fill_with_signature(void *header, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        ((char *)header)[at] = DUMP_SIGNATURE[at % strlen(DUMP_SIGNATURE)];
    }
}

/* The headers have these fields alike, but for their places and their width, which is `Word`'s. */
#define FILL_HEADER(header, Word, facts)                                                           \
    do {                                                                                           \
        const struct system *system = (facts)->evidence->system;                                   \
        const struct machine *machine = (facts)->evidence->machine;                                \
                                                                                                   \
        fill_with_signature(header, sizeof(*(header)));                                            \
        (header)->build_kind = DUMP_FREE_BUILD;                                                    \
        (header)->build = (facts)->build;                                                          \
        (header)->root_table = (Word)(facts)->root_table;                                          \
        (header)->module_list = (Word)system->kernel.module_list;                                  \
        (header)->frame_database = (header)->process_list = (header)->debugger_data = 0;           \
        (header)->machine = system_module(system, 0)->pe.file->machine;                            \
        (header)->cpu_count = machine->cpu_count;                                                  \
        (header)->code = (facts)->code;                                                            \
        for (size_t i = 0; i < COUNT_OF((facts)->parameters); i++) {                               \
            (header)->parameters[i] = (Word)(facts)->parameters[i];                                \
        }                                                                                          \
        (header)->run_count = 1;                                                                   \
        (header)->run_first_page = 0;                                                              \
        (header)->page_count = (header)->run_page_count = (Word)(machine->ram.size / PAGE_SIZE);   \
        memset((header)->context_record, 0, sizeof((header)->context_record));                     \
        memset((header)->exception_record, 0, sizeof((header)->exception_record));                 \
        memcpy((header)->comment, (facts)->comment, sizeof((header)->comment));                    \
        (header)->type = DUMP_TYPE_FULL;                                                           \
        (header)->file_size = sizeof(*(header)) + machine->ram.size;                               \
        (header)->up_time = (facts)->up_time;                                                      \
        (header)->system_time = (facts)->system_time;                                              \
    } while (0)

static void write_header_32(const struct facts *facts, FILE *file)
{
    struct dump_header_32 header;

    FILL_HEADER(&header, uint32_t, facts);
    memcpy(header.valid, DUMP_VALID_32, sizeof(header.valid));
    header.has_pae = true;
    header.context = context_32(facts->registers);
    fwrite(&header, sizeof(header), 1, file);
}

static void write_header_64(const struct facts *facts, FILE *file)
{
    struct dump_header_64 header;

    FILL_HEADER(&header, uint64_t, facts);
    memcpy(header.valid, DUMP_VALID_64, sizeof(header.valid));
    header.context = context_64(facts->registers);
    fwrite(&header, sizeof(header), 1, file);
}

/*
 * Unless the file is a pipe, it seeks past pages of zeros, but for the last, which gives the file
 * its size.
 */
static bool write_pages(const struct ram *ram, FILE *file)
{
    static const uint8_t zeros[PAGE_SIZE];
    const bool can_seek = ftello(file) >= 0;
    size_t written = 0;

    for (size_t at = 0; at < ram->size; at += PAGE_SIZE) {
        if (can_seek && at + PAGE_SIZE < ram->size &&
            memcmp(ram->bytes + at, zeros, PAGE_SIZE) == 0) {
            continue;
        }
        if ((at != written && fseeko(file, (off_t)(at - written), SEEK_CUR) != 0) ||
            fwrite(ram->bytes + at, PAGE_SIZE, 1, file) != 1) {
            return false;
        }
        written = at + PAGE_SIZE;
    }
    return true;
}

bool dump_write(const char *path, const struct evidence *evidence,
                const struct postmortem *postmortem, GError **error)
{
    const struct facts facts = find_facts(evidence, postmortem);
    g_autoptr(FILE) file = file_create(path, error);

    if (!file) {
        return false;
    }
    (system_arch(evidence->system) == ARCH_X86 ? write_header_32 : write_header_64)(&facts, file);
    if (!write_pages(&evidence->machine->ram, file)) {
        return refuse_errno(error, path, "cannot write");
    }
    return file_close(g_steal_pointer(&file), path, error);
}

bool dump_write_live(const char *path, const struct system *system, const struct machine *machine,
                     const struct notice_live_dump *notice, GError **error)
{
    g_autofree struct machine_state *state = g_new0(struct machine_state, 1);
    struct notice_stopped stopped = notice->state;
    const struct evidence evidence = {
        .system = system, .machine = machine, .state = state, .notice = &stopped};
    struct cpu_registers *cpu = &state->cpus[0];

    stopped.reason = NOTICE_BUGCHECK;
    state->memory = ram_as_memory(&machine->ram);
    *cpu = (struct cpu_registers){
        .ip = stopped.ip,
        .flags = stopped.flags,
        .cs.selector = notice->code_segment,
        .ss.selector = notice->stack_segment,
        .cr0 = CR0_PE | CR0_PG,
        .cr3 = notice->root_table,
        .cr4 = CR4_PAE,
        .efer = system_arch(system) == ARCH_X64 ? EFER_LMA : 0,
    };
    cpu->cs.flags = system_arch(system) == ARCH_X64 ? SEGMENT_64_BIT : SEGMENT_32_BIT;
    memcpy(cpu->general, stopped.general, sizeof(cpu->general));
    return dump_write(path, &evidence, NULL, error);
}
