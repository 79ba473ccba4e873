ntsim_host_library(sim_base
    SOURCES base/error.c base/file.c base/probe_spec.c base/text.c
    USES cores PkgConfig::glib-2.0 PkgConfig::jansson)

ntsim_host_library(sim_trace
    SOURCES trace/reader.c trace/writer.c
    USES sim_base PkgConfig::libzstd)

ntsim_host_library(sim_views
    SOURCES views/calls.c views/jsonl.c views/source.c views/summary.c views/tree.c
    USES sim_trace)

ntsim_host_library(sim_scenario
    SOURCES scenario/compile.c scenario/expect.c scenario/failure.c scenario/imports.c
            scenario/listener.c scenario/modules.c scenario/notices.c scenario/plan.c
            scenario/probes.c scenario/recorder.c scenario/run.c scenario/scenario.c
    USES sim_inspect sim_trace vmtests_qemu m)

add_executable(ntsim cli/main.c cli/options.c cli/run.c cli/settings.c cli/show.c)
target_link_libraries(ntsim PRIVATE sim_scenario sim_views PkgConfig::popt)
target_compile_definitions(ntsim PRIVATE NTSIM_VERSION="${PROJECT_VERSION}")
set_target_properties(ntsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(ntsim loader_x64 ntoskrnl_x64 tracer_x64)

ntsim_host_library(sim_test_support SOURCES tests/scratch.c USES sim_base PkgConfig::cmocka)

ntsim_host_test(probe_spec SOURCES base/tests/probe_spec.c USES sim_base)
ntsim_host_test(trace SOURCES trace/tests/trace.c USES sim_trace sim_test_support)
ntsim_host_test(views SOURCES views/tests/views.c USES sim_views sim_test_support)
foreach(name IN ITEMS faults guest input tracing)
    ntsim_host_test(${name} SOURCES cli/tests/${name}.c cli/tests/ntsim.c USES sim_test_support)
endforeach()

# The tools that tests check against. A test that does not find its tool fails.
target_compile_definitions(test_tracing PRIVATE
    NTSIM_CLANG="${CMAKE_C_COMPILER}" NTSIM_LLD_LINK="${NTSIM_LLD_LINK}"
    NTSIM_MINGW_INCLUDE="${NTSIM_MINGW_INCLUDE}")

add_subdirectory(machine)
add_subdirectory(inspect)
