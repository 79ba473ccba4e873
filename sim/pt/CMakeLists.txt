ntsim_host_library(sim_pt
    SOURCES branches.c decoder.c piece.c recent.c
            code/code.c code/dump.c code/image.c code/kernel_dump.c code/mapping.c code/minidump.c
            input/etl.c input/etl_events.c input/events.c input/input.c input/lz77.c input/own.c
            input/rings.c
            output/calls.c output/events.c output/lines.c output/packets.c output/parallel.c
            output/print.c output/progress.c
    USES cores_ipt sim_inspect sim_trace)

ntsim_host_library(pt_samples SOURCES tests/samples.c USES PkgConfig::glib-2.0)
foreach(name IN ITEMS code collect command etl)
    ntsim_host_test(pt_${name} SOURCES tests/${name}.c
        USES pt_samples sim_pt sim_test_support)
endforeach()
ntsim_host_test(etl_corpus SOURCES tests/etl_corpus.c USES sim_pt)
set_tests_properties(etl_corpus PROPERTIES SKIP_REGULAR_EXPRESSION "NTSIM_CORPUS does not name")
ntsim_suite(pt_fixtures fixtures/pt)

find_library(NTSIM_LIBIPT ipt)
if(NOT NTSIM_LIBIPT)
    add_test(NAME pt_libipt COMMAND sh -c "echo 'There is no libipt. Run ci/setup.sh --dev.'; exit 1")
    return()
endif()

ntsim_host_library(pt_references SOURCES tests/decoders.c tests/program.c tests/record.c
    USES cores_ipt PkgConfig::glib-2.0 ${NTSIM_LIBIPT})
foreach(name IN ITEMS cases flow packets)
    ntsim_host_test(pt_${name} SOURCES tests/${name}.c USES pt_references)
endforeach()

ntsim_host_test(pt_threads SOURCES tests/threads.c
    USES pt_references sim_test_support)

add_executable(test_pt_runs tests/runs.c tests/truth.c)
target_compile_definitions(test_pt_runs PRIVATE NTSIM_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_pt_runs PRIVATE pt_references sim_scenario sim_test_support)
set_target_properties(test_pt_runs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The samples take the ways of tracing in turns. ci/soak.sh gives each of them all.
file(GLOB samples RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/fixtures/scenarios/*.yaml)
add_test(NAME pt_runs COMMAND test_pt_runs turns ${samples} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME pt_one_run COMMAND test_pt_runs first fixtures/scenarios/echo.yaml
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME pt_hard_runs WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures
    COMMAND test_pt_runs first pt/collector.yaml pt/optimized.yaml gallery/nmi_reentry.yaml
            gallery/pageable_thunk.yaml gallery/torn_patch.yaml tracepoints/calls.yaml)
set_tests_properties(pt_runs pt_hard_runs PROPERTIES TIMEOUT 900 LABELS long)

add_executable(ntsim-bench-pt ../bench/pt.c)
target_link_libraries(ntsim-bench-pt PRIVATE pt_references)
set_target_properties(ntsim-bench-pt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A test builds it with mingw-w64's GCC. Here it gets our warnings, and the lint.
ntsim_guest_objects(pt_dumper SOURCES tests/dumper.c COMPILE ${NTSIM_WIN32_OPTIONS} -DWIN32_LEAN_AND_MEAN ONLY x64)
