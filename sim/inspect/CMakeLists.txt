# Turns a header's `#define NAME ((TYPE)0x...)` lines into the rows of a table.
foreach(header IN ITEMS bugcodes ntstatus)
    set(pattern "^#define +([A-Z0-9_]+)[ \t]+\\(\\([A-Z]+\\) ?(0x[0-9A-Fa-f]+)L?\\).*")
    file(STRINGS ${NTSIM_MINGW_INCLUDE}/${header}.h rows REGEX ${pattern})
    list(TRANSFORM rows REPLACE ${pattern} "{\\2, \"\\1\"},\n")
    string(CONCAT rows ${rows})
    file(CONFIGURE OUTPUT generated/${header}.inc CONTENT "${rows}")
endforeach()

ntsim_host_library(sim_inspect
    SOURCES arguments.c boundaries.c bugcheck.c cause.c chain.c code_map.c code_search.c dump.c
            flow.c fold.c functions.c inputs.c instruction.c module.c names.c patch_finding.c path.c
            pdb_file.c postmortem.c print.c refusal.c report.c site.c stack.c system.c threads.c
            track.c waits.c walk_trap.c walk_tracer.c walk_x64.c walk_x86.c
    USES sim_machine sim_trace)
target_include_directories(sim_inspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

ntsim_guest_objects(dump_layout_check SOURCES tests/dump_layout.c)
ntsim_host_test(code SOURCES tests/code.c USES sim_inspect sim_test_support)
ntsim_host_test(module SOURCES tests/module.c USES sim_inspect sim_test_support)
string(REGEX MATCH "^[0-9]+" llvm_version ${CMAKE_C_COMPILER_VERSION})
target_compile_definitions(test_module PRIVATE
    NTSIM_PDBUTIL="llvm-pdbutil-${llvm_version}" NTSIM_READOBJ="llvm-readobj-${llvm_version}")

# These test x64 unless they are told otherwise.
foreach(name IN ITEMS arguments dump faults gdb hangs probes tracing)
    add_test(NAME ${name}_x86 COMMAND test_${name} x86)
    set_tests_properties(${name}_x86 PROPERTIES TIMEOUT 600)
endforeach()
