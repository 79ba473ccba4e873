# Turns a header's `#define NAME ((TYPE)0x...)` lines into the rows of a table.
foreach(header IN ITEMS bugcodes ntstatus)
    set(pattern "^#define +([A-Z0-9_]+)[ \t]+\\(\\([A-Z]+\\) ?(0x[0-9A-Fa-f]+)L?\\).*")
    file(STRINGS ${NTSIM_MINGW_INCLUDE}/${header}.h rows REGEX ${pattern})
    list(TRANSFORM rows REPLACE ${pattern} "{\\2, \"\\1\"},\n")
    string(CONCAT rows ${rows})
    file(CONFIGURE OUTPUT generated/${header}.inc CONTENT "${rows}")
endforeach()

ntsim_host_library(sim_inspect
    SOURCES arguments.c boundaries.c bugcheck.c cause.c cause_hang.c chain.c code_map.c
            code_search.c dump.c flow.c fold.c functions.c inputs.c instruction.c module.c names.c
            patch_finding.c path.c pdb_file.c postmortem.c print.c probe.c refusal.c report.c
            sentence.c services.c site.c stack.c system.c threads.c track.c waits.c walk_trap.c
            walk_tracer.c walk_x64.c walk_x86.c
    USES sim_machine sim_trace)
target_include_directories(sim_inspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

ntsim_guest_objects(dump_layout_check SOURCES tests/dump_layout.c)
ntsim_host_test(code SOURCES tests/code.c USES sim_inspect sim_test_support)
ntsim_host_test(module SOURCES tests/module.c USES sim_inspect sim_test_support)
target_compile_definitions(test_module PRIVATE
    NTSIM_PDBUTIL="llvm-pdbutil-${NTSIM_LLVM_VERSION}"
    NTSIM_READOBJ="llvm-readobj-${NTSIM_LLVM_VERSION}")

ntsim_host_test(service_numbers SOURCES tests/services.c USES cores sim_test_support)
target_compile_definitions(test_service_numbers PRIVATE
    NTSIM_OBJDUMP="llvm-objdump-${NTSIM_LLVM_VERSION}" NTSIM_WINE_DLLS="${NTSIM_WINE_DLLS}")

ntsim_plugin(stuck_plugin SOURCES tests/stuck_plugin.c)
ntsim_guest_driver(remote_stop SOURCES tests/remote_stop.c
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/<subfolder>remote_stop.sys)
ntsim_host_test(cause SOURCES tests/cause.c USES sim_test_support)

# These test x64 unless they are told otherwise.
foreach(name IN ITEMS arguments cause dump faults gdb hangs probes tracing)
    add_test(NAME ${name}_x86 COMMAND test_${name} x86)
    set_tests_properties(${name}_x86 PROPERTIES TIMEOUT 600)
endforeach()

# ci/setup.sh --dev puts a DLL and a PDB of this name here.
set(NTSIM_MSVC_SAMPLE ${PROJECT_SOURCE_DIR}/.deps/msvc/python312)

# ntsim_planted_test(NAME FILE RIGHT WRONG SUBJECT REPORT library...): a comparison, linked with a
# fault as in cores/tests/planted.cmake. It passes if it prints REPORT when it looks at SUBJECT.
function(ntsim_planted_test name file right wrong subject report)
    plant(reference ${name} ${file} "${right}" "${wrong}")
    add_executable(test_planted_${name})
    target_link_libraries(test_planted_${name} PRIVATE planted_${name} ${ARGN})
    add_test(NAME planted_${name} COMMAND test_planted_${name} ${subject})
    set_tests_properties(planted_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${report}" TIMEOUT 600)
endfunction()

add_library(pdb_comparison OBJECT tests/pdb.c)
target_link_libraries(pdb_comparison PUBLIC sim_test_support)
target_compile_definitions(pdb_comparison PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}"
    NTSIM_PDBUTIL="llvm-pdbutil-${NTSIM_LLVM_VERSION}" NTSIM_MSVC_SAMPLE="${NTSIM_MSVC_SAMPLE}")
ntsim_host_test(pdb_like_llvm USES pdb_comparison)
ntsim_planted_test(pdb_missed_statics pdb/symbols.c "S_LPROC32 = 0x110f" "S_LPROC32 = 0x100a"
    ntoskrnl_x64 "only llvm-pdbutil lists" pdb_comparison)
ntsim_planted_test(pdb_data_as_function pdb/symbols.c "(record.flags & PUBLIC_IS_FUNCTION) == 0" "0"
    ntoskrnl_x86 "only ntsim lists" pdb_comparison)

add_subdirectory(tests/unwind)
