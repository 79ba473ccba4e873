ntsim_host_library(sim_pt
    SOURCES branches.c decoder.c piece.c recent.c
            code/code.c code/dump.c code/image.c code/kernel_dump.c code/mapping.c code/minidump.c
            input/etl.c input/etl_events.c input/events.c input/input.c input/lz77.c input/own.c
            input/rings.c
            output/calls.c output/events.c output/lines.c output/packets.c output/parallel.c
            output/print.c output/progress.c
    USES cores_ipt sim_inspect sim_trace)

ntsim_host_test(pt_command SOURCES tests/command.c ../cli/tests/ntsim.c
    USES sim_inspect sim_test_support)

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

ntsim_host_library(pt_truth SOURCES tests/truth.c USES sim_scenario)
ntsim_host_test(pt_runs SOURCES tests/runs.c USES pt_references pt_truth sim_test_support)

add_executable(ntsim-bench-pt ../bench/pt.c)
target_link_libraries(ntsim-bench-pt PRIVATE pt_references)
set_target_properties(ntsim-bench-pt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
