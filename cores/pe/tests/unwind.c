/* The unwinder, at every instruction of a function whose frame is known. */
#include "cores/pe/unwind.h"

#include "cores/tests/test.h"

enum {
    CODE = 0x200,
    FRAGMENT = 0x280,
    INFO = 0x300,
    FRAGMENT_INFO = 0x340,
    TABLE = 0x380,
    SIZE = 0x400,
    BASE = 0x10000,
    STACK = 0x7000, /* the address of stack[0] */
    SLOT = 12,      /* of the return address */
    RETURN = 0x1111,
    CALLER_RBP = 0x2222,
    CALLER_RSI = 0x3333,
    JUNK = 0x9999,
};

static uint8_t bytes[SIZE];
static const struct pe_optional_header header = {.image_size = SIZE};
static const struct pe_directory directories[] = {[PE_DIRECTORY_EXCEPTION] = {TABLE, 24}};
static const struct pe_image image = {
    .data = bytes,
    .size = SIZE,
    .layout = PE_LAYOUT_MAPPED,
    .optional = &header,
    .directories = directories,
    .directory_count = COUNT_OF(directories),
};
static const uint64_t stack[16] = {
    [SLOT - 1] = CALLER_RBP, [SLOT] = RETURN, [SLOT + 1] = CALLER_RSI};

static void put(size_t rva, const uint8_t *data, size_t size)
{
    __builtin_memcpy(bytes + rva, data, size);
}

static void build_image(void)
{
    const struct pe_function functions[] = {{CODE, CODE + 0x20, INFO},
                                            {FRAGMENT, FRAGMENT + 5, FRAGMENT_INFO}};

    put(CODE, BYTES("\x55"                 /* 00 push rbp */
                    "\x48\x83\xec\x20"     /* 01 sub rsp, 0x20 */
                    "\x48\x8d\x6c\x24\x10" /* 05 lea rbp, [rsp + 0x10] */
                    "\x48\x89\x75\x20"     /* 0a mov [rbp + 0x20], rsi */
                    "\x48\x29\xcc"         /* 0e sub rsp, rcx */
                    "\xeb\x6d"             /* 11 jmp fragment */
                    "\x48\x8b\x75\x20"     /* 13 mov rsi, [rbp + 0x20] */
                    "\x48\x8d\x65\x10"     /* 17 lea rsp, [rbp + 0x10] */
                    "\x5d"                 /* 1b pop rbp */
                    "\x48\xff\xe0"));      /* 1c jmp rax */
    put(FRAGMENT, BYTES("\xe9\x8e\xff\xff\xff"));
    put(INFO, BYTES("\x09\x0e\x05\x15\x0e\x64\x06\x00\x0a\x03\x05\x32\x01\x50\0\0\x44\x02\0\0"));
    put(FRAGMENT_INFO, BYTES("\x21\x00\x00\x15"));
    put(FRAGMENT_INFO + 4, (const uint8_t *)&functions[0], sizeof(functions[0]));
    put(TABLE, (const uint8_t *)functions, sizeof(functions));
}

static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    if (!range_fits(address - STACK, size, sizeof(stack))) {
        return false;
    }
    __builtin_memcpy(buffer, (const uint8_t *)stack + (address - STACK), size);
    return true;
}

static enum pe_status unwind_at(uint32_t rva, uint64_t *ip, uint64_t *general,
                                struct pe_frame *frame)
{
    *ip = BASE + rva;
    return pe_unwind(&image, BASE, pe_function_at(&image, rva),
                     (struct pe_unwind_registers){ip, general, NULL},
                     &(struct pe_unwind_port){read_stack, NULL}, frame);
}

static void every_instruction_unwinds_to_the_caller(void **state)
{
    const uint64_t top = STACK + SLOT * 8;
    const uint64_t rbp = top - 0x18;
    const struct {
        uint32_t rva;
        bool has_handler;
        uint64_t rsp, rbp, rsi;
    } places[] = {
        {CODE + 0x00, false, top, CALLER_RBP, CALLER_RSI},
        {CODE + 0x01, false, top - 8, CALLER_RBP, CALLER_RSI},
        {CODE + 0x05, false, top - 0x28, CALLER_RBP, CALLER_RSI},
        {CODE + 0x0a, false, top - 0x28, rbp, CALLER_RSI},
        {CODE + 0x0e, true, top - 0x28, rbp, JUNK},
        {CODE + 0x11, true, top - 0x58, rbp, JUNK},
        {FRAGMENT, true, top - 0x58, rbp, JUNK},
        {CODE + 0x13, true, top - 0x58, rbp, JUNK},
        {CODE + 0x17, false, top - 0x58, rbp, CALLER_RSI},
        {CODE + 0x1b, false, top - 8, rbp, CALLER_RSI},
        {CODE + 0x1c, false, top, CALLER_RBP, CALLER_RSI},
        {0x100, false, top, CALLER_RBP, CALLER_RSI}, /* a leaf */
    };

    build_image();
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t general[X86_REGISTER_COUNT] = {
            [X86_RSP] = places[i].rsp, [X86_RBP] = places[i].rbp, [X86_RSI] = places[i].rsi};
        struct pe_frame frame;
        uint64_t ip;

        assert_int_equal(unwind_at(places[i].rva, &ip, general, &frame), PE_OK);
        assert_int_equal(ip, RETURN);
        assert_int_equal(general[X86_RSP], top + 8);
        assert_int_equal(general[X86_RBP], CALLER_RBP);
        assert_int_equal(general[X86_RSI], CALLER_RSI);
        assert_int_equal(frame.handler, places[i].has_handler ? 0x244 : 0);
    }
}

/* The stack pointer after unwinding from `rva`, less that before. */
static uint64_t bytes_unwound_at(uint32_t rva)
{
    uint64_t general[X86_REGISTER_COUNT] = {[X86_RSP] = STACK};
    struct pe_frame frame;
    uint64_t ip;

    assert_int_equal(unwind_at(rva, &ip, general, &frame), PE_OK);
    return general[X86_RSP] - STACK;
}

static void an_early_return_may_lie_within_the_prologue(void **state)
{
    build_image();
    put(CODE, BYTES("\x53"                    /* 00 push rbx */
                    "\x48\x83\xec\x20"        /* 01 sub rsp, 0x20 */
                    "\x75\x08"                /* 05 jne 0f */
                    "\x48\x83\xc4\x20"        /* 07 add rsp, 0x20 */
                    "\x5b"                    /* 0b pop rbx */
                    "\xc2\x10\x00"            /* 0c ret 16 */
                    "\x48\x89\x74\x24\x30")); /* 0f mov [rsp + 0x30], rsi */
    put(INFO, BYTES("\x01\x14\x04\x00\x14\x64\x06\x00\x05\x32\x01\x30"));
    assert_int_equal(bytes_unwound_at(CODE + 0x05), 0x30);
    assert_int_equal(bytes_unwound_at(CODE + 0x0b), 0x10 + 16);
    assert_int_equal(bytes_unwound_at(CODE + 0x0c), 0x08 + 16);

    put(CODE, BYTES("\xe9\xc3\x00\x00\x00")); /* a probe's jump, which is no `ret` */
    assert_int_equal(bytes_unwound_at(CODE + 0x01), 0x10);
}

static void every_code_counts_after_the_prologue(void **state)
{
    build_image();
    put(INFO, BYTES("\x01\x01\x02\x00\x1f\x32\x01\x50")); /* an allocation at 0x1f */
    assert_int_equal(bytes_unwound_at(CODE + 0x01), 0x30);
}

static void an_indirect_entry_has_the_frame_register_of_its_target(void **state)
{
    const uint64_t top = STACK + SLOT * 8;
    uint64_t general[X86_REGISTER_COUNT] = {[X86_RSP] = STACK, [X86_RBP] = top - 0x18};
    struct pe_frame frame;
    uint64_t ip;

    build_image();
    ((struct pe_function *)(bytes + TABLE))[1].unwind_info = TABLE + 1;
    assert_int_equal(unwind_at(FRAGMENT, &ip, general, &frame), PE_OK);
    assert_int_equal(ip, RETURN);
    assert_int_equal(frame.establisher, top - 0x28);
}

static void only_whole_functions_count_as_called(void **state)
{
    build_image();
    assert_int_equal(pe_function_classify(&image, pe_function_at(&image, CODE)),
                     PE_FUNCTION_CALLED);
    assert_int_equal(pe_function_classify(&image, pe_function_at(&image, FRAGMENT)),
                     PE_FUNCTION_FRAGMENT);
    put(INFO, BYTES("\x01\x00\x01\x00\x00\x32")); /* as GCC describes a cold part */
    assert_int_equal(pe_function_classify(&image, pe_function_at(&image, CODE)),
                     PE_FUNCTION_FRAGMENT);
    put(INFO, BYTES("\x01\x00\x01\x00\x00\x1a"));
    assert_int_equal(pe_function_classify(&image, pe_function_at(&image, CODE)),
                     PE_FUNCTION_TRAP_HANDLER);
}

static void bad_data_and_bad_stacks_are_errors(void **state)
{
    uint64_t general[X86_REGISTER_COUNT] = {0};
    struct pe_frame frame;
    uint64_t ip;

    build_image();
    assert_int_equal(unwind_at(CODE + 0x0e, &ip, general, &frame), PE_UNREADABLE_STACK);
    store32(bytes + FRAGMENT_INFO + 12, FRAGMENT_INFO); /* its own parent */
    assert_int_equal(unwind_at(FRAGMENT, &ip, general, &frame), PE_BAD_UNWIND_DATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_unwinds_to_the_caller),
        cmocka_unit_test(an_early_return_may_lie_within_the_prologue),
        cmocka_unit_test(every_code_counts_after_the_prologue),
        cmocka_unit_test(an_indirect_entry_has_the_frame_register_of_its_target),
        cmocka_unit_test(only_whole_functions_count_as_called),
        cmocka_unit_test(bad_data_and_bad_stacks_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
