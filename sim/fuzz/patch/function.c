#include "sim/fuzz/patch/function.h"

enum {
    FOCUS = FUNCTION_IMAGE_SIZE / 2,
    STUB_OFFSET = SANDBOX_PAGE_SIZE, /* in its area */
    ALLOCATED = 0x28,
    PREFIX_REX_W = 0x48,
};

/* They change no register but the stack pointer, so the focus finds the case's state. */
static const struct lead {
    uint8_t size;
    uint8_t bytes[3];
    bool is_wide; /* takes REX.W on x64 */
} leads[LEAD_COUNT] = {
    [LEAD_NOP] = {1, {0x90}, false},          [LEAD_PUSH] = {1, {0x55}, false},
    [LEAD_TEST] = {2, {0x85, 0xc9}, false},   [LEAD_ALLOCATE] = {3, {0x83, 0xec, ALLOCATED}, true},
    [LEAD_BRANCH] = {2, {0x7a, 0x60}, false}, [LEAD_LOOP] = {2, {0xe3, 0x60}, false},
};

static struct patch_writer writer_for(const struct function *function, uint8_t *bytes,
                                      size_t capacity, uint64_t address)
{
    return (struct patch_writer){
        .mode = arch_mode(function->arch),
        .bytes = bytes,
        .capacity = capacity,
        .address = address,
        .far_frame_marker = FUNCTION_MARKER,
    };
}

/* ---- The plain function ---- */

static void prepend(struct function *function, enum case_lead choice)
{
    const struct lead *lead = &leads[choice];

    function->start -= lead->size;
    memcpy(function->plain.image + function->start, lead->bytes, lead->size);
    if (lead->is_wide && function->arch == ARCH_X64) {
        function->plain.image[--function->start] = PREFIX_REX_W;
    }
    function->stack_pointer += choice == LEAD_PUSH ? arch_pointer_size(function->arch) : 0;
    function->stack_pointer += choice == LEAD_ALLOCATE ? ALLOCATED : 0;
}

static void write_rest(struct function *function, const struct subject *focus, enum case_tail tail)
{
    struct patch_writer writer = writer_for(function, function->plain.image, FUNCTION_GATEWAY, 0);

    writer.size = FOCUS;
    patch_write(&writer, focus->code.bytes, focus->length);
    if (tail == TAIL_RETURN) {
        PATCH_WRITE(&writer, 0xc3);
        function->exit = function->end = (uint32_t)writer.size;
        return;
    }
    if (tail == TAIL_NONE) {
        PATCH_WRITE(&writer, 0x0f, 0x1f, 0x40, 0); /* A nop, so that the exit is never moved. */
    } else {
        const size_t target = tail == TAIL_LOOP_TO_START ? function->start : FOCUS;

        PATCH_WRITE(&writer, 0xfe, 0x0c, 0x25); /* dec byte [counter] */
        patch_write_value(&writer, CASE_LOOP_COUNTER, sizeof(uint32_t));
        PATCH_WRITE(&writer, 0x7f, (uint8_t)(target - (writer.size + 2))); /* jg target */
    }
    function->exit = (uint32_t)writer.size;
    function->end = function->exit + (uint32_t)sandbox_write_exit(
                                         function->arch, function->plain.image + function->exit);
}

/* Marks where Zydis says that the branches lead. */
static const char *mark_targets(struct function *function, const struct subject *focus)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction insn;

    function->marks[function->start] = PATCH_MARK_TARGET;
    for (uint32_t at = function->start; at < function->exit; at += insn.length) {
        ZyanU64 target = 0;

        ZydisDecoderDecodeFull(&focus->decoder, function->plain.image + at, FUNCTION_GATEWAY - at,
                               &insn, operands);
        if (!insn.raw.imm[0].is_relative) {
            continue;
        }
        ZydisCalcAbsoluteAddress(&insn, operands, function->image_address + at, &target);
        const uint64_t offset = world_wrap(function->arch, target - function->image_address);

        if (offset < FUNCTION_GATEWAY) {
            function->marks[offset] = PATCH_MARK_TARGET;
        } else if (world_is_private(function->arch, world_wrap(function->arch, target), 1)) {
            return "it branches into other code";
        }
        if (at == FOCUS && offset >= function->start && offset < function->end &&
            offset != at + insn.length) {
            return "it branches into an instruction, or may never end";
        }
    }
    return NULL;
}

static bool uses_stack_pointer(const struct subject *focus)
{
    for (size_t i = 0; i < focus->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &focus->operands[i];

        if ((operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             zydis_register(operand->reg.value) == X86_RSP) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             zydis_register(operand->mem.base) == X86_RSP)) {
            return true;
        }
    }
    return false;
}

/* A patch may change what lies below the stack pointer each time that the function starts. */
static const char *check_memory(const struct function *function, const struct subject *focus,
                                const struct patch_case *item)
{
    struct sandbox_state state = item->focus.state;

    state.general[X86_RSP] = CASE_STACK_POINTER;
    if (patch_case_loops(item) && uses_stack_pointer(focus)) {
        return "it uses the stack pointer in a loop";
    }
    for (size_t i = 0; i < focus->access_count; i++) {
        const struct subject_access *access = &focus->accesses[i];

        if (access->is_read && world_overlaps(subject_address(focus, access, &state), access->size,
                                              CASE_STACK, function->stack_pointer - CASE_STACK)) {
            return "it reads below the function's first stack pointer";
        }
    }
    return subject_obstacle(focus, &state);
}

/* False if the instruction could change the sandbox's child for the cases after it. */
static bool leaves_no_trace(const struct subject *focus)
{
    static const ZydisISAExt extensions[] = {
        ZYDIS_ISA_EXT_BASE,  ZYDIS_ISA_EXT_LONGMODE,   ZYDIS_ISA_EXT_SSE,  ZYDIS_ISA_EXT_SSE2,
        ZYDIS_ISA_EXT_SSE3,  ZYDIS_ISA_EXT_SSSE3,      ZYDIS_ISA_EXT_SSE4, ZYDIS_ISA_EXT_MOVBE,
        ZYDIS_ISA_EXT_LZCNT, ZYDIS_ISA_EXT_ADOX_ADCX,  ZYDIS_ISA_EXT_BMI1, ZYDIS_ISA_EXT_BMI2,
        ZYDIS_ISA_EXT_AES,   ZYDIS_ISA_EXT_AVX,        ZYDIS_ISA_EXT_AVX2, ZYDIS_ISA_EXT_FMA,
        ZYDIS_ISA_EXT_XOP,   ZYDIS_ISA_EXT_AVX512EVEX,
    };
    static const ZydisMnemonic mnemonics[] = {
        ZYDIS_MNEMONIC_POPF,    ZYDIS_MNEMONIC_POPFD,     ZYDIS_MNEMONIC_POPFQ,
        ZYDIS_MNEMONIC_IRET,    ZYDIS_MNEMONIC_IRETD,     ZYDIS_MNEMONIC_IRETQ,
        ZYDIS_MNEMONIC_LDMXCSR, ZYDIS_MNEMONIC_VLDMXCSR,  ZYDIS_MNEMONIC_FXRSTOR,
        ZYDIS_MNEMONIC_SYSCALL, ZYDIS_MNEMONIC_FXRSTOR64, ZYDIS_MNEMONIC_SYSENTER,
    };
    bool is_allowed = false;

    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        is_allowed |= focus->insn.meta.isa_ext == extensions[i];
    }
    for (size_t i = 0; i < COUNT_OF(mnemonics); i++) {
        is_allowed &= focus->insn.mnemonic != mnemonics[i];
    }
    /* Linux emulates some of these, and others tell the time or the CPU's number. */
    return is_allowed && focus->insn.meta.category != ZYDIS_CATEGORY_SYSTEM &&
           focus->insn.mnemonic != ZYDIS_MNEMONIC_CPUID;
}

static unsigned area_of(enum architecture arch, uint64_t focus_address)
{
    unsigned area = 0;

    while (area < WORLD_CODE_AREAS &&
           focus_address != world_code_area(arch, area) + CASE_FOCUS_OFFSET) {
        area++;
    }
    return area;
}

const char *function_build(struct function *function, const struct subject *focus,
                           const struct patch_case *item)
{
    const enum case_padding padding = item->choices[CHOICE_PADDING];
    const unsigned area = area_of(focus->arch, item->focus.state.ip);

    if (area == WORLD_CODE_AREAS) {
        return "ip must lie 0x400 bytes into an area for code";
    }
    if (!focus->is_known || !leaves_no_trace(focus)) {
        return "the instruction is undefined, or has state that the sandbox does not restore";
    }
    *function = (struct function){
        .arch = focus->arch,
        .image_address = item->focus.state.ip - FOCUS,
        .stub_address =
            world_code_area(focus->arch, area + item->choices[CHOICE_STUB_AREA]) + STUB_OFFSET,
        .start = FOCUS,
        .stack_pointer = CASE_STACK_POINTER,
    };
    memset(&function->plain, OPCODE_INT3, sizeof(function->plain));
    prepend(function, item->choices[CHOICE_SECOND_LEAD]);
    prepend(function, item->choices[CHOICE_FIRST_LEAD]);
    write_rest(function, focus, item->choices[CHOICE_TAIL]);
    if (padding == PADDING_AROUND) {
        memset(function->marks, PATCH_MARK_PADDING, function->start);
    }
    if (padding != PADDING_NONE) {
        memset(function->marks + function->end, PATCH_MARK_PADDING,
               FUNCTION_GATEWAY - function->end);
    }
    return mark_targets(function, focus) ?: check_memory(function, focus, item);
}

void function_with_other_filler(const struct function *function, struct function_code *code)
{
    memset(code, OPCODE_HLT, sizeof(*code));
    for (size_t at = 0; at < FUNCTION_GATEWAY; at++) {
        if ((at >= function->start && at < function->end) ||
            function->marks[at] == PATCH_MARK_TARGET) {
            code->image[at] = function->plain.image[at];
        }
    }
}

/* ---- The patched function ---- */

static enum patch_status write_stub(struct function *function)
{
    const uint64_t address = function_address(function);
    struct patch_writer writer =
        writer_for(function, function->patched.stub, FUNCTION_STUB_SIZE, function->stub_address);

    if (!function->is_far) {
        patch_write_push(&writer, patch_far_return_address(&function->site, address),
                         arch_pointer_size(function->arch));
    }
    PATCH_WRITE(&writer, 0x8f, 0x04, 0x25); /* pop [witness] */
    patch_write_value(&writer, FUNCTION_WITNESS, sizeof(uint32_t));
    writer.capacity = writer.size + PATCH_MAX_MOVED;
    patch_move(&writer, function->plain.image + function->start, function->site.displaced, address);
    function->stub_size = writer.size;
    return writer.status;
}

static enum patch_status divert(struct function *function, enum x86_mode mode)
{
    uint8_t *image = function->patched.image;
    const uint64_t address = function_address(function);
    struct patch patch;
    enum patch_status status = patch_prepare(mode, &function->site, image + function->start,
                                             address, function->stub_address, &patch);

    function->is_far = status == PATCH_OUT_OF_REACH;
    if (function->is_far) {
        const struct patch_edit jump =
            patch_gateway_edit(image + FUNCTION_GATEWAY, function->stub_address);

        patch_edit_all(&jump, 1);
        status = patch_prepare_far(&function->site, image + function->start, address,
                                   function->image_address + FUNCTION_GATEWAY, &patch);
    }
    if (status == PATCH_OK) {
        patch_apply(&patch, image + function->start);
    }
    return status;
}

enum patch_status function_patch(struct function *function, const struct patch_case *item,
                                 bool *is_planned)
{
    uint8_t marks[FUNCTION_IMAGE_SIZE];
    const struct patch_planner planner = {
        .mode = arch_mode(function->arch),
        .image = function->plain.image,
        .marks = memcpy(marks, function->marks, sizeof(marks)),
        .size = FUNCTION_IMAGE_SIZE,
        .may_be_running = item->choices[CHOICE_MAY_BE_RUNNING],
    };
    enum patch_status status = patch_plan(&planner, function->start, &function->site);

    *is_planned = status == PATCH_OK;
    function->patched = function->plain;
    if (status == PATCH_OK) {
        status = divert(function, planner.mode);
    }
    return status == PATCH_OK ? write_stub(function) : status;
}
