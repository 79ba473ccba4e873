ntsim_host_library(sim_base
    SOURCES base/error.c base/file.c base/probe_spec.c base/text.c
    USES cores PkgConfig::glib-2.0 PkgConfig::jansson)

ntsim_host_library(sim_machine
    SOURCES machine/alignment.c machine/apic.c machine/block.c machine/cpuid.c machine/deliver.c machine/engine.c
            machine/memory.c machine/multiboot.c machine/processor.c machine/simulator.c
    USES sim_base PkgConfig::unicorn ${NTSIM_ZYDIS})

ntsim_host_library(sim_trace
    SOURCES trace/reader.c trace/writer.c
    USES sim_base PkgConfig::libzstd)

ntsim_host_library(sim_views
    SOURCES views/calls.c views/jsonl.c views/source.c views/summary.c views/tree.c
    USES sim_trace)

# Turns a header's `#define NAME ((TYPE)0x...)` lines into the rows of a table.
foreach(header IN ITEMS bugcodes ntstatus)
    set(pattern "^#define +([A-Z0-9_]+)[ \t]+\\(\\([A-Z]+\\) ?(0x[0-9A-Fa-f]+)L?\\).*")
    file(STRINGS ${NTSIM_MINGW_INCLUDE}/${header}.h rows REGEX ${pattern})
    list(TRANSFORM rows REPLACE ${pattern} "{\\2, \"\\1\"},\n")
    string(CONCAT rows ${rows})
    file(CONFIGURE OUTPUT generated/${header}.inc CONTENT "${rows}")
endforeach()

ntsim_host_library(sim_inspect
    SOURCES inspect/bugcheck.c inspect/cause.c inspect/chain.c inspect/code_map.c inspect/flow.c
            inspect/fold.c
            inspect/functions.c inspect/module.c inspect/names.c inspect/pdb_file.c
            inspect/postmortem.c inspect/print.c inspect/report.c inspect/stack.c inspect/system.c
    USES sim_machine)
target_include_directories(sim_inspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

ntsim_host_library(sim_scenario
    SOURCES scenario/compile.c scenario/modules.c scenario/notices.c scenario/probes.c
            scenario/recorder.c scenario/run.c
    USES sim_inspect sim_trace vmtests_qemu)

add_executable(ntsim cli/main.c cli/options.c cli/run.c cli/show.c)
target_link_libraries(ntsim PRIVATE sim_scenario sim_views PkgConfig::popt)
target_compile_definitions(ntsim PRIVATE NTSIM_VERSION="${PROJECT_VERSION}")
set_target_properties(ntsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(ntsim loader ntoskrnl tracer)

ntsim_host_library(sim_test_support SOURCES tests/scratch.c USES sim_base PkgConfig::cmocka)

foreach(name IN ITEMS apic deliver engine)
    ntsim_host_test(${name} SOURCES machine/tests/${name}.c USES sim_machine)
endforeach()
ntsim_host_test(probe_spec SOURCES base/tests/probe_spec.c USES sim_base)
ntsim_host_test(trace SOURCES trace/tests/trace.c USES sim_trace sim_test_support)
ntsim_host_test(views SOURCES views/tests/views.c USES sim_views sim_test_support)
ntsim_host_test(module SOURCES inspect/tests/module.c USES sim_inspect sim_test_support)
foreach(name IN ITEMS faults guest input tracing)
    ntsim_host_test(${name} SOURCES cli/tests/${name}.c cli/tests/ntsim.c USES sim_test_support)
endforeach()

# The tools that tests check against. A test that does not find its tool fails.
string(REGEX MATCH "^[0-9]+" llvm_version ${CMAKE_C_COMPILER_VERSION})
target_compile_definitions(test_module PRIVATE
    NTSIM_PDBUTIL="llvm-pdbutil-${llvm_version}" NTSIM_READOBJ="llvm-readobj-${llvm_version}")
target_compile_definitions(test_tracing PRIVATE
    NTSIM_CLANG="${CMAKE_C_COMPILER}" NTSIM_LLD_LINK="${NTSIM_LLD_LINK}"
    NTSIM_MINGW_INCLUDE="${NTSIM_MINGW_INCLUDE}")
