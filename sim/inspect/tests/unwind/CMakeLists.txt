# Our x64 unwinder against Wine's. One test asks Wine, and the others read its answers.
set(folder ${PROJECT_BINARY_DIR}/tests/unwind)

set(imports "")
foreach(name IN ITEMS kernel32 msvcrt)
    set(library ${CMAKE_CURRENT_BINARY_DIR}/${name}_<arch>.lib)
    ntsim_import_library(${library} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.def)
    list(APPEND imports ${library})
endforeach()
ntsim_guest_image(unwind_win32 ONLY x64 OUTPUT ${folder}/win32.exe SOURCES win32.c
    LINK /subsystem:console /entry:start ${imports} DEPENDS ${imports})
ntsim_guest_image(unwind_forms ONLY x64 OUTPUT ${folder}/forms.dll SOURCES forms.S
    LINK /dll /noentry /noimplib /subsystem:console)

add_library(unwind_subjects OBJECT subject.c)
target_link_libraries(unwind_subjects PUBLIC sim_test_support ${NTSIM_ZYDIS})
target_compile_definitions(unwind_subjects PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}"
    NTSIM_WINE_DLLS="${NTSIM_WINE_DLLS}" NTSIM_MSVC_SAMPLE="${NTSIM_MSVC_SAMPLE}")
add_library(unwind_comparison OBJECT compare.c epilogue.c verdict.c)
target_link_libraries(unwind_comparison PUBLIC sim_test_support)

ntsim_host_test(unwind_ask_wine SOURCES ask.c USES unwind_subjects)
add_dependencies(test_unwind_ask_wine unwind_win32_x64 unwind_forms_x64)
set_tests_properties(unwind_ask_wine PROPERTIES FIXTURES_SETUP wine_answers)

ntsim_host_test(unwind_like_wine USES unwind_comparison unwind_subjects)
set_tests_properties(unwind_like_wine PROPERTIES FIXTURES_REQUIRED wine_answers)

function(plant_in_unwinder name file right wrong subject)
    ntsim_planted_test(unwind_${name} pe/${file} "${right}" "${wrong}" ${subject}
        "no rule explains" unwind_comparison unwind_subjects)
    set_tests_properties(planted_unwind_${name} PROPERTIES FIXTURES_REQUIRED wine_answers)
endfunction()

plant_in_unwinder(xmm_scale unwind_info.c "scale = 16" "scale = 8" ucrtbase)
plant_in_unwinder(late_step unwind.c "code.done_at <= offset) {" "code.done_at < offset) {" ntdll)
plant_in_unwinder(error_code unwind.c "code->operand ? sizeof(uint64_t) : 0" "0" forms)
# The rules for epilogues must not excuse these. With the last two, we would agree with Wine.
plant_in_unwinder(cold_part epilogue.c "== PE_FUNCTION_CALLED" "!= PE_FUNCTION_TRAP_HANDLER" python312)
plant_in_unwinder(no_tail_call epilogue.c "if (starts_function(image, rva))" "if (false)" kernelbase)
plant_in_unwinder(early_return unwind.c "offset >= PATCHED_BYTES" "false" python312)
