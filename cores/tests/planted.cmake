# Faults planted in copies of the cores, to show that the fuzzers find faults.
#
# plant(FUZZER NAME FILE RIGHT WRONG) makes the object library planted_NAME: FILE with the text RIGHT
# replaced by WRONG. Linked ahead of `cores`, it displaces the real file. The global property
# NTSIM_PLANTED_<FUZZER> lists the names. No product links any of this.
function(plant fuzzer name file right wrong)
    set(original ${PROJECT_SOURCE_DIR}/cores/${file})
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/planted/${name}.c)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})

    file(READ ${original} text)
    string(FIND "${text}" "${right}" first)
    string(FIND "${text}" "${right}" last REVERSE)
    if(first EQUAL -1 OR NOT first EQUAL last)
        message(FATAL_ERROR "To plant ${name}, ${file} must hold this text once: ${right}")
    endif()
    string(REPLACE "${right}" "${wrong}" text "${text}")
    file(CONFIGURE OUTPUT ${copy} CONTENT "@text@" @ONLY)

    add_library(planted_${name} OBJECT ${copy})
    target_compile_options(planted_${name} PRIVATE -ffreestanding -w)
    set_target_properties(planted_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    set_property(GLOBAL APPEND PROPERTY NTSIM_PLANTED_${fuzzer} ${name})
endfunction()

# Faults that Linux's kprobes had.
plant(emulate kprobes_jle x86/actions/flags.c "less || equal" "less && equal")
plant(decode kprobes_unsigned_char x86/decode.c "(int8_t)code[field.offset]" "code[field.offset]")
plant(emulate kprobes_call_length x86/actions/control.c
    "return_address = run->next_ip" "return_address = run->cpu->ip + 5")
plant(decode kprobes_ud1 x86/flow.c "case 0xb9:" "")

# Faults that MinHook, Detours and frida-gum had.
plant(decode minhook_address_prefix x86/decode.c
    "if (!decoder->is_64 && insn->address_short)" "if (insn->address_short)")
plant(decode minhook_moffs x86/decode.c
    "(decoder->is_64 ? 8U : 4U) >> insn->address_short"
    "decoder->is_64 ? 8U : 4U >> insn->address_short")
plant(decode detours_rex_jump x86/decode.c
    "has_no_base && !has_sib" "has_no_base && !has_sib && !(insn->rex && insn->opcode == 0xff)")
plant(decode detours_xbegin x86/flow.c "== 0xf8" ">= 0xf8")
plant(decode frida_absolute_call x86/decode.c "decoder->is_64 && has_no_base" "has_no_base")

# Others that are easy to write.
plant(decode stale_rex x86/decode.c "insn->rex = 0;" "")
plant(decode vex_immediate x86/decode.c "two_byte_shapes[insn->opcode] == 'B' ? 'B' : 'm'" "'m'")
plant(emulate inc_carry x86/actions/arithmetic.c "x86_set_flag(run, X86_CF, carry);" "")
plant(emulate r12_index x86/actions/operand.c "index == X86_RSP" "(index & 7) == X86_RSP")
plant(emulate unsigned_bit_position x86/actions/bits.c
    "x86_sign_extend(position, run->size)" "position")
plant(emulate idiv_overflow x86/actions/multiply.c
    "number.low != 0 && x86_sign(number.low, size) != signs_differ"
    "!signs_differ && x86_sign(number.low, size)")
plant(emulate cmpxchg_upper_half x86/actions/exchange.c
    "} else if (target.kind == X86_IN_REGISTER) {"
    "} else if (x86_store_wide(run, x86_register_place(X86_RAX, run->size), found),
        target.kind == X86_IN_REGISTER) {")
plant(emulate flags_after_fault x86/emulate.c "cpu->flags = flags;" "")
plant(emulate unaligned_movaps x86/actions/access.c
    "access->address % X86_XMM_SIZE" "access->address % 8")

# In the patcher: faults that MinHook and PolyHook2 had, and two more.
plant(patch minhook_loop patch/plan.c "i != 0 && (mark & PATCH_MARK_TARGET)" "false")
plant(patch polyhook_call patch/move.c
    "patch_write_push(writer, moved->next, width);
        patch_write_any_jump(writer, moved->target);"
    "patch_write(writer, moved->code, moved->insn.length);")
plant(patch polyhook_lea patch/far_operand.c
    "    clear_base_extension(moved);"
    "moved->code[insn->modrm.offset - 1] -= insn->opcode == OPCODE_LEA ? 2 : 0;
    clear_base_extension(moved);")
plant(patch far_base_extension patch/far_operand.c "    clear_base_extension(moved);" "")
plant(patch call_through_stack patch/move.c " + (int64_t)pushed" "")
