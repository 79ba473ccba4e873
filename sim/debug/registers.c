#include "sim/debug/registers.h"

#include "sim/debug/packets.h"
#include "sim/inspect/names.h"

#define AT(member) offsetof(struct register_file, member)
#define ABSENT     SIZE_MAX

enum {
    WORD = sizeof(uint32_t),
    X87_SIZE = 10,
    X87_COUNT = 8,
    XMM_SIZE = 16,
};

enum feature {
    FEATURE_CORE,
    FEATURE_SSE,
    FEATURE_SEGMENTS,
    FEATURE_SYSTEM,
};

struct slot {
    enum feature feature;
    char name[16];
    size_t size;
    const char *type;
    size_t offset; /* in a struct register_file */
    bool is_writable;
};

/* The x87's are there only because GDB insists. */
static const struct slot fixed[] = {
    {FEATURE_CORE, "eflags", WORD, "flags", AT(core.flags), true},
    {FEATURE_CORE, "cs", WORD, "int32", AT(core.cs.selector), false},
    {FEATURE_CORE, "ss", WORD, "int32", AT(core.ss.selector), false},
    {FEATURE_CORE, "ds", WORD, "int32", AT(core.ds.selector), false},
    {FEATURE_CORE, "es", WORD, "int32", AT(core.es.selector), false},
    {FEATURE_CORE, "fs", WORD, "int32", AT(core.fs.selector), false},
    {FEATURE_CORE, "gs", WORD, "int32", AT(core.gs.selector), false},
    {FEATURE_CORE, "fctrl", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "fstat", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "ftag", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "fiseg", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "fioff", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "foseg", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "fooff", WORD, "int", ABSENT, false},
    {FEATURE_CORE, "fop", WORD, "int", ABSENT, false},
    {FEATURE_SSE, "mxcsr", WORD, "int", AT(vectors.mxcsr), true},
};

/* These are as large as a pointer. */
static const struct slot wide[] = {
    {FEATURE_SEGMENTS, "fs_base", 0, "int", AT(core.fs.base), false},
    {FEATURE_SEGMENTS, "gs_base", 0, "int", AT(core.gs.base), false},
    {FEATURE_SYSTEM, "cr0", 0, "int", AT(core.cr0), false},
    {FEATURE_SYSTEM, "cr2", 0, "data_ptr", AT(core.cr2), false},
    {FEATURE_SYSTEM, "cr3", 0, "int", AT(core.cr3), false},
    {FEATURE_SYSTEM, "cr4", 0, "int", AT(core.cr4), false},
    {FEATURE_SYSTEM, "efer", 0, "int", AT(core.efer), false},
    {FEATURE_SYSTEM, "gdt_base", 0, "data_ptr", AT(core.gdt.base), false},
    {FEATURE_SYSTEM, "idt_base", 0, "data_ptr", AT(core.idt.base), false},
};

static void add_slot(GArray *slots, struct slot slot, const char *name, int number)
{
    g_snprintf(slot.name, sizeof(slot.name), number < 0 ? "%s" : "%s%d", name, number);
    g_array_append_val(slots, slot);
}

static int compare_features(const void *left, const void *right)
{
    return (int)((const struct slot *)left)->feature - (int)((const struct slot *)right)->feature;
}

static GArray *list_slots(enum architecture arch)
{
    const size_t pointer = arch_pointer_size(arch);
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(struct slot));

    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        const char *type = i == X86_RSP || i == X86_RBP ? "data_ptr" : "int";

        add_slot(slots,
                 (struct slot){FEATURE_CORE, "", pointer, type,
                               AT(core.general) + i * sizeof(uint64_t), true},
                 register_name(arch, i), -1);
        add_slot(slots,
                 (struct slot){FEATURE_SSE, "", XMM_SIZE, "uint128",
                               AT(vectors.xmm) + (size_t)i * XMM_SIZE, true},
                 "xmm", (int)i);
    }
    add_slot(slots, (struct slot){FEATURE_CORE, "", pointer, "code_ptr", AT(core.ip), true},
             arch == ARCH_X86 ? "eip" : "rip", -1);
    for (int i = 0; i < X87_COUNT; i++) {
        add_slot(slots, (struct slot){FEATURE_CORE, "", X87_SIZE, "i387_ext", ABSENT, false}, "st",
                 i);
    }
    g_array_append_vals(slots, fixed, COUNT_OF(fixed));
    for (size_t i = 0; i < COUNT_OF(wide); i++) {
        g_array_append_val(slots, wide[i]);
        g_array_index(slots, struct slot, slots->len - 1).size = pointer;
    }
    if (arch == ARCH_X64) {
        add_slot(slots, (struct slot){FEATURE_SYSTEM, "", pointer, "int", AT(cr8), false}, "cr8",
                 -1);
    }
    g_array_sort(slots, compare_features); /* It is stable. */
    return slots;
}

static void describe_flags(GString *xml)
{
    static const char *const names[] = {"CF", NULL, "PF", NULL, "AF", NULL, "ZF", "SF", "TF", "IF",
                                        "DF", "OF", NULL, NULL, "NT", NULL, "RF", "VM", "AC"};

    g_string_append(xml, "<flags id='flags' size='4'>");
    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (names[bit]) {
            g_string_append_printf(xml, "<field name='%s' start='%zu' end='%zu'/>", names[bit], bit,
                                   bit);
        }
    }
    g_string_append(xml, "</flags>");
}

char *registers_describe(enum architecture arch)
{
    static const char *const features[] = {"org.gnu.gdb.i386.core", "org.gnu.gdb.i386.sse",
                                           "org.gnu.gdb.i386.segments", "ntsim.system"};
    g_autoptr(GArray) slots = list_slots(arch);
    GString *xml = g_string_new("<?xml version='1.0'?><!DOCTYPE target SYSTEM 'gdb-target.dtd'>");
    enum feature feature = FEATURE_CORE;

    g_string_append_printf(
        xml, "<target><architecture>%s</architecture><osabi>none</osabi><feature name='%s'>",
        arch == ARCH_X86 ? "i386" : "i386:x86-64", features[feature]);
    describe_flags(xml);
    for (size_t i = 0; i < slots->len; i++) {
        const struct slot *slot = &g_array_index(slots, struct slot, i);

        if (slot->feature != feature) {
            feature = slot->feature;
            g_string_append_printf(xml, "</feature><feature name='%s'>", features[feature]);
        }
        g_string_append_printf(xml, "<reg name='%s' bitsize='%zu' type='%s'/>", slot->name,
                               slot->size * CHAR_BIT, slot->type);
    }
    return g_string_free(g_string_append(xml, "</feature></target>"), FALSE);
}

struct register_file register_file_read(struct emulator_cpu *cpu)
{
    struct register_file file = {.cr8 = emulator_get_cr8(cpu)};

    emulator_get_registers(cpu, &file.core);
    emulator_get_vectors(cpu, &file.vectors);
    return file;
}

void registers_encode(enum architecture arch, const struct register_file *file, GString *packet)
{
    g_autoptr(GArray) slots = list_slots(arch);

    for (size_t i = 0; i < slots->len; i++) {
        const struct slot *slot = &g_array_index(slots, struct slot, i);

        if (slot->offset != ABSENT) {
            packet_add_hex(packet, (const uint8_t *)file + slot->offset, slot->size);
        }
        for (size_t byte = 0; slot->offset == ABSENT && byte < slot->size; byte++) {
            g_string_append(packet, "xx");
        }
    }
}

bool registers_set(enum architecture arch, struct register_file *file, uint64_t number,
                   GBytes *value)
{
    g_autoptr(GArray) slots = list_slots(arch);
    const struct slot *slot =
        number < slots->len ? &g_array_index(slots, struct slot, number) : NULL;

    if (!slot || !slot->is_writable || slot->size != g_bytes_get_size(value)) {
        return false;
    }
    memcpy((uint8_t *)file + slot->offset, g_bytes_get_data(value, NULL), slot->size);
    file->core.flags |= RFLAGS_FIXED;
    return true;
}
