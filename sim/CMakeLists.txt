ntsim_host_library(sim_base
    SOURCES base/child.c base/error.c base/file.c base/pool.c base/probe_spec.c base/terminal.c
            base/text.c
    USES cores PkgConfig::glib-2.0 PkgConfig::jansson)

ntsim_host_library(sim_trace
    SOURCES trace/constants.c trace/duration.c trace/emit.c trace/etw.c trace/etw_fields.c
            trace/etw_known.c trace/etw_print.c trace/etw_value.c trace/facts.c trace/parameters.c
            trace/print.c trace/reader.c trace/status.c trace/syscall.c trace/writer.c
    USES sim_base PkgConfig::libzstd)
target_include_directories(sim_trace PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/inspect/generated)

ntsim_host_library(sim_views
    SOURCES views/calls.c views/failures.c views/filter.c views/histogram.c views/jsonl.c
            views/requests.c views/results.c views/source.c views/stack.c views/summary.c
            views/folded.c views/html.c views/perfetto.c views/spans.c views/tree.c
            views/symbols/search.c views/symbols/symbols.c views/symbols/table.c
    USES sim_trace)

ntsim_host_library(sim_scenario
    SOURCES scenario/arming.c scenario/compile.c scenario/debugged.c scenario/start.c scenario/windows.c
            scenario/disks.c scenario/expect.c
            scenario/extension.c scenario/select/activities.c scenario/read/devices.c
            scenario/failure.c scenario/record_etw.c scenario/record_names.c scenario/record_pt.c
            scenario/imports.c scenario/listener.c scenario/locate.c scenario/modules.c
            scenario/notices.c scenario/plan.c scenario/probes.c scenario/recorder.c
            scenario/result.c scenario/run.c scenario/scenario.c scenario/snapshot.c scenario/step.c
            scenario/writer.c
            scenario/select/check.c scenario/select/providers.c scenario/select/sites.c
            scenario/select/sources.c scenario/select/tally.c
            scenario/read/bytes.c scenario/read/document.c scenario/read/expect.c
            scenario/read/file.c scenario/read/images.c scenario/read/keys.c
            scenario/read/requests.c scenario/read/setup.c scenario/read/steps.c
            scenario/read/repeat.c scenario/read/syntax.c scenario/read/tracer.c
            scenario/read/pt.c scenario/read/values.c
    USES sim_inspect sim_pt sim_trace vmtests_vm PkgConfig::yaml-0.1 m)

ntsim_host_library(sim_lab
    SOURCES lab/draft.c lab/explore.c lab/shrink.c lab/study.c lab/trial.c
    USES sim_scenario)

ntsim_host_library(sim_debug
    SOURCES debug/frames.c debug/gdb.c debug/hunt.c debug/objects.c debug/packets.c debug/registers.c
            debug/symbol_file.c debug/timeline.c
    USES sim_scenario)

add_executable(ntsim
    cli/doctor.c cli/explore.c cli/exports.c cli/fuzz.c cli/job.c cli/lab.c cli/main.c cli/minimize.c
    cli/missing.c cli/ntfs.c cli/options.c cli/output.c cli/places.c cli/probes.c cli/process.c
    cli/pt.c cli/pt_images.c cli/run.c cli/settings.c cli/show.c cli/sweep.c cli/test.c cli/vm.c
    cli/suite/collect.c cli/suite/execute.c cli/suite/junit.c)
target_link_libraries(ntsim PRIVATE cores_ntfs sim_debug sim_fuzz sim_lab sim_pt sim_views PkgConfig::popt)
target_compile_definitions(ntsim PRIVATE NTSIM_VERSION="${PROJECT_VERSION}")
set_target_properties(ntsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(arch IN LISTS NTSIM_ARCHITECTURES)
    add_dependencies(ntsim
        controller_${arch} loader_${arch} ntdll_${arch} ntoskrnl_${arch} tracer_${arch})
endforeach()

ntsim_host_library(sim_test_support SOURCES tests/ntsim.c tests/scratch.c USES sim_base PkgConfig::cmocka)
target_compile_definitions(sim_test_support PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")

ntsim_host_test(probe_spec SOURCES base/tests/probe_spec.c USES sim_base)
ntsim_host_test(trace SOURCES trace/tests/trace.c USES sim_trace sim_test_support)
ntsim_host_test(views SOURCES views/tests/views.c USES sim_views sim_test_support)
ntsim_host_test(parameters SOURCES trace/tests/parameters.c USES sim_trace)
target_compile_definitions(test_parameters PRIVATE NTSIM_MINGW_INCLUDE="${NTSIM_MINGW_INCLUDE}")
ntsim_host_test(etw_print SOURCES trace/tests/etw.c USES sim_trace)
ntsim_host_test(etw_corpus SOURCES trace/tests/etw_corpus.c USES sim_pt)
set_tests_properties(etw_corpus PROPERTIES SKIP_REGULAR_EXPRESSION "NTSIM_CORPUS does not name")
foreach(name IN ITEMS calls filters symbols)
    ntsim_host_test(show_${name} SOURCES views/tests/${name}.c views/tests/sample.c
        USES sim_inspect sim_test_support)
endforeach()
ntsim_guest_objects(ddk_constants_check SOURCES trace/tests/constants.c)
ntsim_guest_objects(sdk_constants_check SOURCES trace/tests/constants.c COMPILE -DCHECK_SDK)
ntsim_host_test(shrink SOURCES lab/tests/shrink.c USES sim_lab)
ntsim_host_test(scenario_read SOURCES scenario/tests/read.c USES sim_scenario sim_test_support)
ntsim_host_test(snapshot SOURCES scenario/tests/snapshot.c USES sim_scenario)
foreach(name IN ITEMS arguments explore exports faults guest_text hangs input lab probes scenarios
                      selection sources steps suite terminal tracing)
    ntsim_host_test(${name} SOURCES cli/tests/${name}.c USES sim_test_support)
endforeach()
ntsim_host_test(gdb SOURCES debug/tests/gdb.c USES sim_test_support)
ntsim_host_test(dump SOURCES cli/tests/dump.c USES sim_machine sim_test_support)

ntsim_guest_driver(stubborn SOURCES cli/tests/stubborn.c
    OUTPUT ${PROJECT_BINARY_DIR}/tests/steps/<subfolder>stubborn.sys
    COMPILE ${NTSIM_HOTPATCH} LINK /debug /functionpadmin)
ntsim_guest_driver(unruly SOURCES cli/tests/unruly.c
    OUTPUT ${PROJECT_BINARY_DIR}/tests/steps/<subfolder>unruly.sys
    COMPILE ${NTSIM_HOTPATCH} LINK /debug /functionpadmin)
ntsim_guest_program(wild_call SOURCES cli/tests/wild_call.c
    OUTPUT ${PROJECT_BINARY_DIR}/tests/steps/<subfolder>wild_call.exe)

# ntsim_suite(NAME ARGUMENT...): `ntsim test` as a test. It also fails if a run loses events,
# which only the verbose output tells.
function(ntsim_suite name)
    add_test(NAME ${name} COMMAND ntsim test --verbose ${ARGN} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
    set_tests_properties(${name} PROPERTIES
        TIMEOUT 600 FAIL_REGULAR_EXPRESSION "could not be recorded")
endfunction()

# The cmocka tests that are built as drivers and programs, for both architectures.
set(guests --images tests/guest)
set(quick ${guests} --exclude exhaustion.sys)
# These two look at their own return addresses, which probes replace.
set(probed ${quick} --exclude fbt.sys --exclude backtrace.sys --probe fbt::)
ntsim_suite(guest_sim_1 ${quick})
ntsim_suite(guest_sim_4 ${guests} --cpus 4 --seed 1)
ntsim_suite(guest_sim_16 ${quick} --cpus 16 --seed 2)
ntsim_suite(guest_sim_probed ${probed} --cpus 4)
ntsim_suite(guest_qemu_1 ${quick} --machine qemu)
ntsim_suite(guest_qemu_4 ${guests} --machine qemu --cpus 4)
ntsim_suite(guest_qemu_probed ${probed} --machine qemu --cpus 2)
set_tests_properties(guest_sim_probed guest_qemu_4 guest_qemu_probed PROPERTIES LABELS long)

ntsim_suite(samples_sim fixtures/scenarios)
ntsim_suite(samples_sim_probed fixtures/scenarios --cpus 4 --seed 1 --probe fbt::)
ntsim_suite(samples_qemu fixtures/scenarios --machine qemu)

# The tools that tests check against. A test that does not find its tool fails.
find_path(NTSIM_WINE_DLLS kernelbase.dll
    PATHS /usr/lib/x86_64-linux-gnu /usr/lib64 /usr/lib PATH_SUFFIXES wine/x86_64-windows)
foreach(name IN ITEMS arguments probes tracing)
    target_compile_definitions(test_${name} PRIVATE
        NTSIM_CLANG="${CMAKE_C_COMPILER}" NTSIM_LLD_LINK="${NTSIM_LLD_LINK}"
        NTSIM_MINGW_INCLUDE="${NTSIM_MINGW_INCLUDE}" NTSIM_WINE_DLLS="${NTSIM_WINE_DLLS}")
endforeach()

add_subdirectory(machine)
add_subdirectory(inspect)
add_subdirectory(pt)
add_subdirectory(fuzz)
add_subdirectory(bench)

add_test(NAME viewer COMMAND node --test viewer.test.js WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/views/tests/browser)
set_tests_properties(viewer PROPERTIES ENVIRONMENT NTSIM_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600)
