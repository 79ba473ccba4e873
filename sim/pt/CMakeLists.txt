ntsim_host_library(sim_pt SOURCES code.c decode.c packets.c USES cores_ipt sim_inspect)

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

add_executable(ntsim-bench-pt ../bench/pt.c)
target_link_libraries(ntsim-bench-pt PRIVATE pt_references)
set_target_properties(ntsim-bench-pt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
