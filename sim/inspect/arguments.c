#include "sim/inspect/arguments.h"

#include "sim/inspect/inputs.h"

enum {
    X86_WORD = sizeof(uint32_t),
    X64_WORD = sizeof(uint64_t),
};

struct placed_argument {
    unsigned index; /* among the registers, or on the stack */
    unsigned size;
    bool is_in_register;
};

/* A layout that may be longer than an event holds. */
struct placement {
    unsigned registers;
    unsigned stack;
    unsigned count;
    struct placed_argument arguments[LOG_MAX_ARGUMENTS];
};

static void add_argument(struct placement *placement, bool is_in_register, unsigned index,
                         unsigned size)
{
    if (placement->count < LOG_MAX_ARGUMENTS) {
        placement->arguments[placement->count++] =
            (struct placed_argument){index, size, is_in_register};
    }
}

/* What is larger than a word, or of an odd size, is passed by its address. */
static void place_x64(struct placement *placement, unsigned position, struct pdb_value value)
{
    const bool is_by_value = value.size <= X64_WORD && (value.size & (value.size - 1)) == 0;
    const unsigned size = is_by_value ? value.size : X64_WORD;

    if (position >= INPUT_REGISTERS_X64) {
        placement->registers = INPUT_REGISTERS_X64;
        add_argument(placement, false, placement->stack++, size);
    } else if (value.class == PDB_FLOAT) {
        add_argument(placement, true, position, 0);
    } else {
        placement->registers = position + 1;
        add_argument(placement, true, position, size);
    }
}

/* A structure of more than 64 bits shows as its words. */
static void place_x86(struct placement *placement, unsigned register_count, struct pdb_value value)
{
    const unsigned words = (unsigned)(align_up(value.size, X86_WORD) / X86_WORD);

    if (value.class == PDB_INTEGER && words == 1 && placement->registers < register_count) {
        add_argument(placement, true, placement->registers++, value.size);
        return;
    }
    if (value.size <= sizeof(uint64_t)) {
        add_argument(placement, false, placement->stack, value.size);
    }
    for (unsigned i = 0; value.size > sizeof(uint64_t) && i < MIN(words, LOG_MAX_ARGUMENTS); i++) {
        add_argument(placement, false, placement->stack + i, X86_WORD);
    }
    placement->stack += words;
}

static struct placement place(enum architecture arch, const struct pdb_signature *signature,
                              enum pdb_convention convention)
{
    static const unsigned x86_registers[] = {[PDB_FASTCALL] = 2, [PDB_THISCALL] = 1};
    const struct pdb_value pointer = {(uint32_t)arch_pointer_size(arch), PDB_INTEGER};
    const unsigned hidden = (unsigned)signature->has_this + signature->returns_buffer;
    struct placement placement = {0};

    for (unsigned i = 0; i < hidden + signature->count; i++) {
        const struct pdb_value value = i < hidden ? pointer : signature->parameters[i - hidden];

        if (arch == ARCH_X64) {
            place_x64(&placement, i, value);
        } else {
            place_x86(&placement, x86_registers[convention], value);
        }
        /* The room for the result takes a place, but it is no argument. */
        placement.count -= signature->returns_buffer && i + 1 == hidden;
    }
    return placement;
}

/* A compiler may drop or move the arguments of a function whose callers it knows all of. */
static bool agrees(const struct placement *placement, const struct inputs *inputs, bool is_private)
{
    /*
     * One that uses its last stack word has them all, even if a callee such as RtlCaptureContext
     * reads every register.
     */
    if (placement->stack != 0 && inputs->stack == placement->stack) {
        return true;
    }
    if (inputs->reads_eax || inputs->registers > placement->registers ||
        inputs->stack > placement->stack) {
        return false;
    }
    return !is_private || (placement->registers <= inputs->most_registers &&
                           (placement->stack == 0 || inputs->may_read_more_stack));
}

static bool place_by_type(enum architecture arch, const struct function *function,
                          const struct inputs *inputs, struct placement *placement)
{
    const struct pdb_signature *signature = function->signature;
    const bool is_private = function->is_static && !function->has_address_taken;

    *placement = place(arch, signature, signature->convention);
    if (signature->is_variadic || (!is_private && (arch == ARCH_X64 || placement->count == 0))) {
        return true;
    }
    /* On x86, clang gives a private function ecx and edx, and MSVC may do so with any. */
    if (arch == ARCH_X86 && (is_private || !agrees(placement, inputs, false))) {
        const struct placement faster = place(arch, signature, PDB_FASTCALL);

        if (agrees(&faster, inputs, true)) {
            *placement = faster;
            return true;
        }
    }
    return agrees(placement, inputs, is_private);
}

static struct placement place_by_code(enum architecture arch, const struct function *function,
                                      const struct inputs *inputs)
{
    const struct pdb_decoration *decoration = &function->decoration;
    const unsigned word = arch_pointer_size(arch);
    const unsigned declared = decoration->bytes / X86_WORD;
    struct placement placement = {.registers = inputs->registers, .stack = inputs->stack};

    if (arch == ARCH_X64) {
        placement.registers = inputs->stack ? INPUT_REGISTERS_X64 : inputs->most_registers;
    } else if (inputs->reads_eax) { /* GCC's regparm, whose first argument is not recorded */
        return (struct placement){0};
    } else if (decoration->convention == PDB_FASTCALL) {
        placement.registers = MIN(INPUT_REGISTERS_X86, declared - MIN(declared, inputs->stack));
    } else if (decoration->convention == PDB_STDCALL && inputs->registers == 0) {
        placement.stack = declared;
    }
    for (unsigned i = 0; i < placement.registers; i++) {
        add_argument(&placement, true, i, word);
    }
    /* A caller stores a 32-bit argument beside whatever was on the stack. */
    for (unsigned i = 0; i < MIN(placement.stack, LOG_MAX_ARGUMENTS); i++) {
        const bool is_narrow = inputs->narrow_words & ~inputs->wide_words & 1U << i;

        add_argument(&placement, false, i, is_narrow ? sizeof(uint32_t) : word);
    }
    return placement;
}

struct argument_layout function_arguments(struct module *module, const struct function *function)
{
    const struct inputs inputs = function_inputs(module, function);
    const unsigned word_size = module->pe.pointer_size;
    struct placement placement;

    if (!function->signature || !place_by_type(module->arch, function, &inputs, &placement)) {
        placement = place_by_code(module->arch, function, &inputs);
    }
    struct argument_layout layout = {
        .registers = (uint8_t)placement.registers,
        .stack = (uint8_t)MIN(placement.stack, LOG_MAX_ARGUMENTS - placement.registers),
    };
    for (size_t i = 0; i < placement.count; i++) {
        const struct placed_argument argument = placement.arguments[i];
        const unsigned word = argument.index + (argument.is_in_register ? 0 : layout.registers);

        if (word + (argument.size > word_size) >= LOG_MAX_ARGUMENTS) {
            break;
        }
        layout.arguments[layout.count++] = (struct argument){(uint8_t)word, (uint8_t)argument.size};
    }
    return layout;
}

void arguments_decode(const struct argument_layout *layout, size_t word_size,
                      struct log_event *entry)
{
    uint8_t bytes[sizeof(entry->arguments)] = {0};

    for (size_t i = 0; i < MIN(entry->argument_count, LOG_MAX_ARGUMENTS); i++) {
        memcpy(bytes + i * word_size, &entry->arguments[i], word_size);
    }
    for (size_t i = 0; i < layout->count; i++) {
        const struct argument *argument = &layout->arguments[i];

        entry->arguments[i] = 0;
        memcpy(&entry->arguments[i], bytes + argument->word * word_size, argument->size);
    }
    entry->argument_count =
        entry->argument_count >= layout->registers + layout->stack ? layout->count : 0;
}
